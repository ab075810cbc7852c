import numpy as np
from playwright.sync_api import expect


def slide(visitor, label, key="ArrowRight"):
    visitor.page.get_by_role("slider", name=label).first.press(key)
    visitor.settle()


def pictures(visitor):
    return visitor.page.locator(".st-key-stages img").evaluate_all("all => all.map(one => one.src)")


def bars(visitor):
    return visitor.page.locator(".st-key-mixed .point path").evaluate_all("all => all.map(b => b.getBBox().height)")


def changed(visitor, read, before):
    for _ in range(200):
        if (now := read(visitor)) and now != before:
            return now
        visitor.page.wait_for_timeout(100)
    raise AssertionError("nothing was redrawn")


def test_moving_the_mask_and_the_temperature_changes_patch_and_labels(visitor):
    visitor.open("augmentation?run=sample:augment").click("Patches", "tab")
    shown = changed(visitor, pictures, [])
    for slider, key in (("Across", "ArrowRight"), ("Mask size", "ArrowRight"), ("Generator epoch", "ArrowLeft")):
        slide(visitor, slider, key)
        before, shown = shown, changed(visitor, pictures, shown)
        assert shown[0] == before[0], "the original stays"
        assert shown[2] != before[2] and shown[3] != before[3], "the patch and the result change"

    visitor.click("Soft labels", "tab")
    before = changed(visitor, bars, [])
    slide(visitor, "Temperature", "End")
    (given, teacher, fused, _), cold = np.reshape(changed(visitor, bars, before), (4, -1)), np.reshape(before, (4, -1))
    assert np.allclose(given, cold[0], atol=1) and teacher.max() < 0.7 * cold[1].max()
    assert np.allclose(fused, 0.7 * given + 0.3 * teacher, atol=2)


def test_the_other_tabs_and_the_segmentation_sample_draw(visitor):
    visitor.open("augmentation?run=sample:augment").click("Wrong labels", "tab")
    expect(visitor.page.locator(".st-key-suspects img")).to_have_count(16)
    visitor.open("augmentation?run=sample:augment-parts").click("Soft labels", "tab")
    expect(visitor.page.locator(".st-key-mixed img")).to_have_count(5)
    visitor.click("Masks and heat maps", "tab")
    expect(visitor.page.locator(".st-key-predictions img")).to_have_count(18)


def test_the_hardening_sample_shows_before_and_after(visitor):
    visitor.open("augmentation?run=sample:augment-harden")
    assert "under attack at 8/255" in visitor.finding
    expect(visitor.page.get_by_role("heading", name="Before and after")).to_be_visible()


def test_the_lesson_fills_in_its_formulas(visitor):
    visitor.open("lessons?lesson=Augmentation")
    slide(visitor, "Teacher's weight")
    expect(visitor.page.locator(".katex-html").last).to_contain_text("(1−0.35)+0.35")
    visitor.click("What a wrong label does", "tab")
    alone = visitor.page.get_by_text("No teacher:")
    before = alone.inner_text()
    slide(visitor, "Wrong labels", "Home")
    expect(alone).not_to_have_text(before)
