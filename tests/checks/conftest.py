import numpy as np
import pytest
from PIL import Image, ImageFilter

COLOURS = {"red things": (200, 60, 60), "-green": (60, 200, 60), "=blue <b>x": (60, 60, 200)}


def photograph(seed, colour):
    """Sharp blocks around one colour."""
    blocks = np.random.default_rng(seed).normal(colour, 35, (12, 16, 3)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(blocks).resize((96, 72), Image.Resampling.NEAREST)


@pytest.fixture
def tidy(tmp_path):
    """Three classes in train, val and test, with nothing wrong."""
    folder, seed = tmp_path / "photos", 0
    for part, count in ("train", 14), ("val", 3), ("test", 3):
        for name, colour in COLOURS.items():
            (folder / part / name).mkdir(parents=True)
            for number in range(count):
                photograph(seed := seed + 1, colour).save(folder / part / name / f"{number}.png")
    return folder


@pytest.fixture
def untidy(tidy):
    """The folder, and the problems of each file that has any."""
    red, green = tidy / "train/red things", tidy / "train/-green"
    photograph(901, COLOURS["-green"]).save(tidy / "val/red things/green.png")
    Image.open(red / "0.png").resize((64, 48)).save(red / "0 small.jpg", quality=80)
    Image.open(red / "1.png").save(tidy / "test/red things/again.png")
    Image.open(red / "2.png").save(green / "twin.png")
    photograph(902, COLOURS["-green"]).filter(ImageFilter.GaussianBlur(4)).save(green / "soft.png")
    photograph(903, COLOURS["-green"]).point(lambda level: level // 5).save(green / "night.png")
    Image.new("RGB", (96, 72), "white").save(green / "white.png")
    (green / "cut.png").write_bytes((green / "0.png").read_bytes()[:200])
    (red / "empty.jpg").write_bytes(b"xx")
    return tidy, {
        "train/red things/empty.jpg": ["unreadable"],
        "val/red things/green.png": ["wrong-label"],
        "train/red things/0.png": ["duplicate"],
        "train/red things/0 small.jpg": ["duplicate"],
        "train/red things/1.png": ["duplicate", "leak"],
        "test/red things/again.png": ["duplicate", "leak"],
        "train/red things/2.png": ["duplicate"],
        "train/-green/twin.png": ["wrong-label", "duplicate"],
        "train/-green/soft.png": ["blurred"],
        "train/-green/night.png": ["dark"],
        "train/-green/white.png": ["blank"],
        "train/-green/cut.png": ["unreadable"],
    }
