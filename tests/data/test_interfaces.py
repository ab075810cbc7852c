"""The data picker in Chromium, and the data command."""

import json

from PIL import Image

from dashboard.cli.main import main

FOLD = "Preview and reading options"
AMBIGUOUS = "weight;<b>kind</b>\n1.234;a\n2.500;b\n"


def test_the_command_says_how_each_column_was_read(tmp_path, capsys):
    (tmp_path / "t.csv").write_text(AMBIGUOUS)
    assert main(["data", str(tmp_path / "t.csv")]) == 2
    assert "--decimal" in capsys.readouterr().err
    assert main(["data", str(tmp_path / "t.csv"), "--decimal", "comma", "--label", "<b>kind</b>", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["examples"], [column["kind"] for column in facts["columns"]]) == (2, ["number", "label"])


def test_the_command_counts_the_images_of_each_class(capsys):
    assert main(["data", "sample:fashion-mnist", "--part", "test", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["shape"], sum(row["images"] for row in facts["classes"])) == ([1, 28, 28], 2000)


def delete_the_upload(visitor):
    visitor.page.get_by_text("Delete this upload").click()
    visitor.click("Yes, delete")


def test_uploads_are_previewed_mended_and_deleted(visitor, tmp_path):
    images = [tmp_path / name for name in ("2_403.png", "7_1.png")]
    for path in images:
        Image.new("L", (28, 28)).save(path)
    (tmp_path / "weights.csv").write_text(AMBIGUOUS)
    visitor.open("robustness?new=1").upload("Upload data", *images)
    assert "2 grey images at the model's size, with labels." in visitor.text
    visitor.page.get_by_text(FOLD, exact=True).click()
    delete_the_upload(visitor.settle())
    assert "2 grey images" not in visitor.text

    visitor.upload("Upload data", tmp_path / "weights.csv")
    assert "could have a decimal mark" in visitor.text
    visitor.page.get_by_text(FOLD, exact=True).click()
    visitor.settle().choose("Decimal mark", "comma").choose("Label column", "<b>kind</b>")
    assert "2 rows, with 1 feature and labels in “<b>kind</b>”." in visitor.text
    visitor.page.get_by_text(FOLD, exact=True).click()
    assert "labels in" in visitor.settle().text
    visitor.page.get_by_text(FOLD, exact=True).click()
    assert "labels in" in visitor.settle().text
    delete_the_upload(visitor)
