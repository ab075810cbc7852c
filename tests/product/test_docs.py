"""The examples in the manual run as written."""

import re
import shlex
from pathlib import Path

import pytest

from dashboard.cli.main import main

ROOT = Path(__file__).parents[2]
PAGES = sorted((ROOT / "docs").glob("*.md"))


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code in examples(page):
        if language == "python":
            exec(code, names)
            continue
        for words in filter(
            None, (shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines())
        ):
            assert words[0] == "netassay"
            assert main(words[1:]) == 0, words


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_exists_and_is_in_the_manual():
    import core

    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in core.__all__ if getattr(core, name) and name not in manual] == []
