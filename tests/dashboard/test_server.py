"""Who can reach the server, what each visitor sees, and what is left when it dies."""

from contextlib import closing
from http.client import HTTPConnection

import psutil
import pytest
from playwright.sync_api import expect

from core import RobustnessConfig
from core.base.files import locate
from core.runs.workspace import Workspace
from dashboard.shared import visitors
from tests.support.browser import Visitor, serving
from tests.support.waiting import has_ended, wait_for

PASSWORD = "class of 27"


def ask(server, method="GET", path="/", body=None, **headers):
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.request(method, path, body, headers)
        return connection.getresponse()


def test_it_listens_on_loopback_alone_and_checks_the_host_header(server):
    listening = [
        each.laddr.ip for each in psutil.Process(server.process.pid).net_connections() if each.status == "LISTEN"
    ]
    assert listening == ["127.0.0.1"]
    assert [ask(server, Host=host).status for host in ("localhost:1", "127.0.0.1", "other.example")] == [200, 200, 400]


def test_a_page_asks_nothing_of_any_other_site(visitor, server):
    asked = []
    visitor.page.on("request", lambda request: asked.append(request.url))
    visitor.open()
    assert asked
    assert [url for url in asked if not url.startswith((server.url, "data:", "blob:"))] == []


def test_a_killed_server_leaves_no_worker_and_its_run_says_so(browser, home):
    with serving(home) as server:
        visitor = Visitor(browser, server.url).open("robustness?new=1").choose("Effort", "paper")
        visitor.press("Run")
        expect(visitor.page.get_by_text("Sampling gradients")).to_be_visible()
        children = psutil.Process(server.process.pid).children(recursive=True)
        server.process.kill()
        visitor.page.context.close()
    assert children
    wait_for(lambda: all(map(has_ended, children)))
    (run,) = Workspace(home).runs()
    assert "interrupted" in run.status().message
    assert run.request().config == RobustnessConfig(preset="paper")


@pytest.fixture(scope="module")
def classroom(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("class"), NETASSAY_PASSWORD=PASSWORD) as running:
        yield running


def test_nothing_is_served_without_the_password(classroom):
    forged = "netassay_visitor=" + "a" * 32 + ".0.0"
    for path in ("/", "/_stcore/health", "/media/x.csv"):
        assert ask(classroom, path=path).status == ask(classroom, path=path, Cookie=forged).status == 401
    upgrade = {
        "Upgrade": "websocket",
        "Connection": "Upgrade",
        "Sec-WebSocket-Key": "a" * 22 + "==",
        "Sec-WebSocket-Version": "13",
    }
    assert ask(classroom, path="/_stcore/stream", **upgrade).status == 403
    assert ask(classroom, "POST", body="password=wrong").status == 401
    cookie = ask(classroom, "POST", body="password=class+of+27").getheader("Set-Cookie").partition(";")[0]
    assert ask(classroom, Cookie=cookie).status == 200


def test_a_new_password_shuts_visitors_out_but_keeps_their_runs(classroom, monkeypatch):
    name, value = (
        ask(classroom, "POST", body="password=class+of+27").getheader("Set-Cookie").partition(";")[0].split("=")
    )
    monkeypatch.setattr(visitors, "_key", (classroom.home / "cookie.key").read_bytes)
    monkeypatch.setenv("NETASSAY_PASSWORD", PASSWORD)
    visitor = visitors.visitor({name: value})
    monkeypatch.setenv("NETASSAY_PASSWORD", "another")
    assert visitor
    assert (visitors.visitor({name: value}), visitors._known_as({name: value})) == (None, visitor)


def test_ten_visitors_three_of_them_running_see_only_their_own(browser, classroom, tmp_path):
    visitors = [Visitor(browser, classroom.url) for _ in range(10)]
    for visitor in visitors:
        visitor.page.goto(classroom.url)
        visitor.page.get_by_label("Password").fill(PASSWORD)
        with visitor.page.expect_response(lambda response: response.status == 303):
            visitor.page.get_by_role("button", name="Sign in").click()
        visitor.page.goto(f"{classroom.url}/robustness?new=1")
        visitor.errors.clear()
    runners, watchers = visitors[:3], visitors[3:]
    for number, runner in enumerate(runners):
        (path := tmp_path / f"secret{number}.safetensors").write_bytes(locate("sample:mlp").read_bytes())
        runner.upload("Upload a model", path).choose("Effort", "quick" if number else "paper")
        runner.fill("Inputs to score", 1 if number else 500)
        assert "Trust this file" not in runner.page.content()
    for number, runner in enumerate(runners):
        runner.press("Run")
        expect(
            runner.page.get_by_text(f"number {number} in the queue" if number else "Sampling gradients")
        ).to_be_visible()
    for watcher in watchers:
        expect(watcher.page.locator(".finding").first).to_contain_text("a typical prediction")
    runners[0].press("Cancel")

    for runner in runners[1:]:
        expect(runner.page.locator(".finding").first).to_contain_text("on the one input")
    for number, visitor in enumerate(visitors[1:5], 1):
        if number < 3:
            visitor.toggle("New run")
        visitor.page.get_by_role("combobox", name="Model").first.click()
        expect(visitor.page.get_by_role("option").first).to_be_visible()
        offered = [name for name in visitor.page.get_by_role("option").all_inner_texts() if "secret" in name]
        assert offered == [f"Yours: secret{number}.safetensors"] * (number < 3)
    watchers[0].page.goto(runners[1].page.url)
    expect(watchers[0].page.locator(".problem")).to_contain_text("no saved run")
    for visitor in visitors:
        visitor.assert_no_errors()
        visitor.page.context.close()
