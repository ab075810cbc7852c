"""Run starts one run and shows it, whatever the hand does next. In Chromium, since it is a matter of timing."""

from playwright.sync_api import expect

from core.runs.workspace import Workspace


def test_run_starts_one_run_of_what_the_form_showed(visitor, server):
    page, workspace = visitor.page, Workspace(server.home)
    earlier = len(workspace.runs())
    button = page.get_by_test_id("stBaseButton-primary")

    def started(count):
        expect(page.get_by_text("Upload a model")).to_have_count(0)
        visitor.settle()
        assert len(workspace.runs()) == earlier + count and page.url.endswith(f"run={workspace.runs()[0].id}")
        return workspace.runs()[0].request()

    visitor.open("robustness?run=sample:robustness-damage&new=1").fill("Inputs to score", 0)
    expect(button).to_be_disabled()
    visitor.fill("Inputs to score", 5).page.reload()
    expect(page.locator('input[aria-label="Inputs to score"]')).to_have_value("5")
    visitor.settle().page.locator('input[aria-label="Starting at"]').fill("3")
    button.dblclick()
    request = started(1)
    assert (request.limit, request.skip, request.config.damage) == (5, 3, True)

    visitor.toggle("New run")
    other_task = page.get_by_text("The smallest change").element_handle()
    button.evaluate("(button, other) => { button.click(); setTimeout(() => other.click(), 60) }", other_task)
    assert started(2) == request
