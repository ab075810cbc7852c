"""Who can reach a server with no password, and what is left when it dies."""

import psutil
from playwright.sync_api import expect

from core import RobustnessConfig
from core.runs.workspace import Workspace
from tests.support.browser import Visitor, serving
from tests.support.classroom import ask
from tests.support.waiting import has_ended, wait_for


def test_it_listens_on_loopback_alone_and_checks_the_host_header(server):
    listening = [
        each.laddr.ip for each in psutil.Process(server.process.pid).net_connections() if each.status == "LISTEN"
    ]
    assert listening == ["127.0.0.1"]
    assert [ask(server, Host=host).status for host in ("localhost:1", "127.0.0.1", "other.example")] == [200, 200, 400]


def test_another_page_on_this_machine_cannot_reach_it(server):
    origins = (server.url, "http://localhost:1")
    assert [ask(server, Origin=origin).status for origin in origins] == [200, 403]


def test_a_page_asks_nothing_of_any_other_site(visitor, server):
    asked = []
    visitor.page.on("request", note := lambda request: asked.append(request.url))
    visitor.open().page.remove_listener("request", note)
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
