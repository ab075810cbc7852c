"""The saved audit. It has no models or data of its own."""

from pathlib import Path

from core.audit.request import AuditRequest

DEMOS = {"audit": AuditRequest(model="sample:flowers-cnn", data="sample:flowers")}


def rebuild(folder: Path) -> None:
    pass
