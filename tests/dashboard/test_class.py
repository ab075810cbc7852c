"""A class on one server: signing in and out, what each visitor can reach, the owner's view, and a proxy in front."""

import hmac
import os
import re
import shutil
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from core.base.files import locate
from core.runs.workspace import Workspace
from dashboard.shared import visitors
from tests.support.browser import Visitor, free_port, listens, serving
from tests.support.classroom import (
    OWNER_PASSWORD,
    PASSWORD,
    PASSWORDS,
    PHRASE,
    ask,
    cookie_of,
    fill_in_the_form,
    send_form,
    signed_in,
)
from tests.support.command import netassay
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def classroom(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("class"), **PASSWORDS) as running:
        yield running


def who(cookie):
    return cookie.partition("=")[2].partition(".")[0]


def test_nothing_is_served_without_the_password(classroom):
    for path in ("/", "/_stcore/health", "/media/x.csv"):
        for cookie in ("", f"{visitors.COOKIE}=owner.0"):
            assert ask(classroom, path=path, Cookie=cookie).status == 401
    upgrade = {
        "Upgrade": "websocket",
        "Connection": "Upgrade",
        "Sec-WebSocket-Key": "a" * 22 + "==",
        "Sec-WebSocket-Version": "13",
    }
    assert ask(classroom, path="/_stcore/stream", **upgrade).status == 403
    assert send_form(classroom, password="wrong").status == 401
    cookie = cookie_of(send_form(classroom))
    assert ask(classroom, Cookie=cookie).status == 200
    assert ask(classroom, Cookie=cookie.replace(who(cookie), "owner")).status == 401
    assert ask(classroom, path="/_stcore/stream", Cookie=cookie, Origin="http://localhost:1", **upgrade).status == 403


def test_the_owner_cannot_share_the_password(capsys, monkeypatch):
    for name in PASSWORDS:
        monkeypatch.setenv(name, PASSWORD)
    status, _, said = netassay(capsys, "dashboard")
    assert status == 2 and "must differ" in said


def test_signing_in_leads_to_the_address_that_was_asked_for(classroom):
    asked = ("/anomaly?run=sample%3Aanomaly", "//localhost/x")
    assert [send_form(classroom, path).getheader("Location") for path in asked] == [asked[0], "/localhost/x"]


def test_a_sign_in_ends_on_the_server(classroom, monkeypatch):
    response = send_form(classroom)
    assert not re.search("max-age|expires", response.getheader("Set-Cookie"), re.IGNORECASE)
    assert ask(classroom, "POST", "/sign-out", Cookie=cookie_of(response)).status == 303
    assert ask(classroom, Cookie=cookie_of(response)).status == 401

    cookies = dict([cookie_of(send_form(classroom)).split("=")])
    monkeypatch.setenv("NETASSAY_HOME", str(classroom.home))
    monkeypatch.setenv("NETASSAY_PASSWORD", "another")
    assert not visitors.signed_in(cookies)
    monkeypatch.setenv("NETASSAY_PASSWORD", PASSWORD)
    assert visitors.signed_in(cookies)
    later = time.time() + visitors.IDLE_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert not visitors.signed_in(cookies)


def test_a_name_and_its_phrase_open_the_same_files_under_any_password(classroom, monkeypatch):
    first = who(cookie_of(send_form(classroom, name="Zoë Li", phrase=PHRASE)))
    for name, phrase in (("Zoë Li", "not her phrase"), ("owner", PHRASE), ("Nobody", ""), ("", PHRASE)):
        assert send_form(classroom, name=name, phrase=phrase).status == 401
    monkeypatch.setenv("NETASSAY_HOME", str(classroom.home))
    monkeypatch.setenv("NETASSAY_PASSWORD", "another")
    assert visitors.admit("another", " zoë  li", PHRASE).id == first
    assert PHRASE not in (classroom.home / "visitors" / first / "visitor.json").read_text()


def test_the_files_of_an_earlier_versions_cookie_are_claimed_once(classroom):
    name, key = "a" * 32, b"key"
    (classroom.home / "cookie.key").write_bytes(key)
    Workspace(classroom.home / "visitors" / name).store("other", {"mine.json": b"{}"})
    old = {"Cookie": f"netassay_visitor={name}.{hmac.new(key, name.encode(), 'sha256').hexdigest()}.0"}
    assert ask(classroom, **old).status == 401
    tries = [
        send_form(classroom, headers=old, name="Unticked", phrase=PHRASE),
        send_form(
            classroom, headers={"Cookie": f"netassay_visitor={name}.0.0"}, name="Unsigned", phrase=PHRASE, earlier=1
        ),
        send_form(classroom, headers=old, name="First", phrase=PHRASE, earlier=1),
        send_form(classroom, headers=old, name="Second", phrase=PHRASE, earlier=1),
    ]
    assert [who(cookie_of(response)) == name for response in tries] == [False, False, True, False]


def test_wrong_passwords_hold_up_only_their_own_address_and_only_after_sixty(classroom):
    def statuses(count, password):
        # The address is a label in a header, as a proxy would give it. All of this goes to loopback.
        headers = {"X-Forwarded-For": "127.0.0.2"}
        return {send_form(classroom, headers=headers, password=password).status for _ in range(count)}

    assert [statuses(40, "wrong"), statuses(30, PASSWORD), statuses(20, "wrong")] == [{401}, {303}, {401}]
    assert statuses(1, PASSWORD) == {429}
    assert send_form(classroom).status == 303


def test_the_next_student_at_a_browser_gets_nothing_of_the_last(browser, classroom, tmp_path):
    """Nor does either of them see where the server keeps its files."""
    (path := tmp_path / "ada.safetensors").write_bytes(locate("sample:mlp").read_bytes())
    student, sent = Visitor(browser, classroom.url), []
    student.page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: sent.append(frame)))
    student.page.goto(f"{classroom.url}/robustness?new=1")
    fill_in_the_form(student, "Ada").upload("Upload a model", path)
    expect(student.page.get_by_test_id("stImage").locator("img").first).to_have_js_property("naturalWidth", 28)
    student.choose("Effort", "quick").fill("Inputs to score", 1).run()
    assert not re.search(
        r'cache_type="UploadedFileManager".* [1-9]', student.page.request.get(f"{classroom.url}/_stcore/metrics").text()
    )
    assert "netassay robustness ada.safetensors" in student.text
    assert str(classroom.home) not in student.download("Report").read_text("utf-8")
    with student.page.expect_download() as download:
        student.press("scores.csv")
    address, run = download.value.url, student.page.url
    assert student.page.request.get(address).ok
    assert ask(classroom, path=urlsplit(address).path, Cookie=cookie_of(send_form(classroom))).status == 404
    student.toggle("New run").click("History", "link")
    assert sent
    assert [frame[:300] for frame in sent if classroom.home.name.encode() in frame] == []
    student.assert_no_errors()

    student.page.get_by_role("link", name="Sign out").click()
    student.page.get_by_role("button", name="Sign out").click()
    expect(student.page.get_by_label("Password")).to_be_visible()
    student.page.goto(run)
    expect(fill_in_the_form(student, "Ben").page.locator(".problem")).to_contain_text("no saved run")
    assert student.page.request.get(address).status == 404
    student.page.context.close()


def test_the_owner_sees_and_cancels_a_visitors_run_and_can_remove_them(browser, classroom):
    student = signed_in(browser, classroom, name="<b>Cy", phrase=PHRASE).open("robustness?new=1")
    assert student.page.get_by_role("link", name="Visitors").count() == 0
    student.choose("Effort", "paper").press("Run")
    owner = signed_in(browser, classroom, password=OWNER_PASSWORD).open("visitors")
    expect(owner.page.get_by_text("<b>Cy: cnn on fashion-mnist")).to_be_visible()
    owner.press("Cancel")
    expect(student.page.locator(".problem")).to_contain_text("owner cancelled")

    row = owner.page.get_by_test_id("stHorizontalBlock").filter(has_text="<b>Cy: 1 run")
    row.get_by_role("button", name="Remove").click()
    owner.click("Yes, remove")
    expect(row).to_have_count(0)
    student.click("History", "link")
    expect(student.page.get_by_text("You are signed out")).to_be_visible()
    for visitor in (student, owner):
        visitor.assert_no_errors()
        visitor.page.context.close()


@pytest.fixture
def proxy(classroom, tmp_path):
    """nginx on loopback, with the manual's configuration. Browsers resolve names under localhost themselves."""
    nginx = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
    if not nginx or not shutil.which("openssl"):
        give_up = pytest.fail if os.environ.get("NETASSAY_REQUIRE_BROWSER") else pytest.skip
        give_up("nginx or openssl is not installed.")
    certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=class.localhost -keyout key.pem -out certificate.pem"
    subprocess.run(["openssl", *certificate.split()], cwd=tmp_path, check=True, capture_output=True)
    recipe, port = (
        re.search(r"```nginx\n(.*?)```", (ROOT / "docs/dashboard.md").read_text("utf-8"), re.DOTALL)[1],
        free_port(),
    )
    for written, here in {
        "listen 443 ": f"listen 127.0.0.1:{port} ",
        "netassay.example.org": "class.localhost",
        "/etc/ssl/netassay": str(tmp_path),
        "127.0.0.1:8501;": f"127.0.0.1:{classroom.port};",
    }.items():
        assert written in recipe
        recipe = recipe.replace(written, here)
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {scratch} {recipe} }}"
    )
    with subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_for(lambda: process.poll() is not None or listens(port))
            yield f"https://class.localhost:{port}"
        finally:
            process.terminate()


def test_the_manuals_proxy_carries_a_sign_in_a_page_an_upload_and_a_download(browser, proxy, tmp_path):
    student = Visitor(browser, proxy, ignore_https_errors=True)
    student.page.goto(f"{proxy}/robustness?new=1")
    fill_in_the_form(student, "Di")
    assert [cookie["secure"] for cookie in student.page.context.cookies() if cookie["name"] == visitors.COOKIE] == [
        True
    ]
    # nginx's own limit is 1 MB.
    (tmp_path / "large.onnx").write_bytes(bytes(2_000_000))
    expect(student.upload("Upload a model", tmp_path / "large.onnx").page.locator(".problem").first).to_contain_text(
        "large.onnx"
    )
    assert student.open("robustness?run=sample:robustness").download("result.json").read_bytes().startswith(b"{")
    student.assert_no_errors()
    student.page.context.close()


def test_four_visitors_three_of_them_running_see_only_their_own(browser, classroom, tmp_path):
    visitors = [signed_in(browser, classroom) for _ in range(4)]
    *runners, watcher = visitors
    watcher.open("history")
    for number, runner in enumerate(runners):
        runner.open("robustness?new=1")
        (path := tmp_path / f"secret{number}.safetensors").write_bytes(locate("sample:mlp").read_bytes())
        runner.upload("Upload a model", path).choose("Effort", "quick" if number else "paper")
        runner.fill("Inputs to score", 1 if number else 500)
        assert "Trust this file" not in runner.page.content()
    for number, runner in enumerate(runners):
        runner.press("Run")
        expect(
            runner.page.get_by_text(f"number {number} in the queue" if number else "Sampling gradients")
        ).to_be_visible()
    expect(watcher.click("Robustness", "link").page.locator(".finding").first).to_be_visible()
    runners[0].press("Cancel")

    for runner in runners[1:]:
        expect(runner.page.get_by_text("This command repeats it")).to_be_attached()
    for number, visitor in enumerate(visitors[1:], 1):
        visitor.toggle("New run")
        visitor.page.get_by_role("combobox", name="Model").first.click()
        expect(visitor.page.get_by_role("option").first).to_be_visible()
        offered = [name for name in visitor.page.get_by_role("option").all_inner_texts() if "secret" in name]
        assert offered == ([f"Yours: secret{number}.safetensors"] if number < 3 else [])
    watcher.page.goto(runners[1].page.url)
    expect(watcher.page.locator(".problem")).to_contain_text("no saved run")
    for visitor in visitors:
        visitor.assert_no_errors()
        visitor.page.context.close()
