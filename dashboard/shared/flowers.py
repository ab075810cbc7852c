"""Whom the sample photographs are by."""

from functools import cache

from core.base.files import SAMPLES

CREDIT = "The photographs are from Flickr, under CC BY 2.0. sample_models/FLOWERS-LICENCE.txt names each photographer."


@cache
def credits() -> dict[str, str]:
    """By class folder and file name, such as daisy/1031799732_e7f4008c03.jpg."""
    lines = (SAMPLES / "FLOWERS-LICENCE.txt").read_text("utf-8").splitlines()
    return dict(line.split(" ", 1) for line in lines if " CC-BY " in line)
