"""On a shared server, where it keeps its files is nobody's business."""

import re
import sys
from functools import cache
from pathlib import Path

from core.base.files import SAMPLES, home
from dashboard.shared.visitors import password


def without_server_paths(text: str) -> str:
    """With a password set, an upload or a run's file goes by its name, and any other path loses its start."""
    return _starts(home()).sub("", text) if password() else text


def key_without_server_paths(key: str) -> str:
    """A widget's key reaches the browser. Uploads of one name must still differ, so only the server's folder goes."""
    return key.replace(str(home()), "")


@cache
def _starts(own: Path) -> re.Pattern[str]:
    slash = r"[/\\]+"
    stored = rf"(?:uploads{slash}\w+{slash}(?:\w+{slash})?|runs{slash}[\w-]+{slash}(?:files{slash})?)"
    patterns = [rf"{re.escape(str(own))}{slash}(?:visitors{slash}\w+{slash})?{stored}?"]
    others = {SAMPLES.parent, Path(sys.prefix), Path.home()}
    patterns += [re.escape(str(folder)) + slash for folder in sorted(others, reverse=True) if folder.name]
    return re.compile("|".join(patterns))
