"""Classes, mask colours and the pixel range are decided once, for all the images of a run and for later ones."""

import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from core import DataOptions, InputError, load_data
from core.data.needs import Needs
from core.data.together import Input, read_datasets
from tests.support.files import class_folders, noise, save_image

TOGETHER = Needs(one_numbering=True)
THREE = np.arange(256).reshape(16, 16) % 3
COLOURS = np.array([[0, 0, 0], [0, 0, 200], [200, 0, 0]], np.uint8)


def both(first, second, needs=TOGETHER):
    return read_datasets([Input(first, part="train"), Input(second, part="test")], needs)


def ways_to_read_both(root):
    """As parts of one source, as two sources, loaded apart beforehand, and one after the other."""
    train = load_data(root / "train")
    return [
        both(root, root)[1],
        load_data(root, part="test"),
        both(root / "train", root / "test")[1],
        both(train, load_data(root / "test"))[1],
        load_data(root / "test", reading=train.reading),
    ]


@pytest.mark.parametrize(("train", "test"), [("zero", "Zero"), ("big cat", "big_cat"), ("ok", "OK"), ("x", "X")])
def test_a_class_is_the_same_in_any_spelling(tmp_path, train, test):
    class_folders(tmp_path / "train", ["ant", train])
    class_folders(tmp_path / "test", ["ant", test])
    for data in ways_to_read_both(tmp_path):
        assert (data.class_names, sorted(data.y)) == (("ant", train), [0, 0, 0, 1, 1, 1])


@pytest.mark.parametrize("names", [("2019", "2020", "2021"), ("7", "40123"), ("1", "2", "3"), ("0", "90", "180")])
def test_numbers_that_do_not_count_from_zero_are_names(tmp_path, names):
    for data in load_data(class_folders(tmp_path, names)), load_data((np.eye(len(names)), list(map(int, names)))):
        assert (data.class_names, set(data.y)) == (names, set(range(len(names))))


def test_a_few_of_a_models_class_numbers_stand_but_training_invents_none():
    digits = (np.eye(2), [3, 7])
    assert load_data(digits).y.tolist() == [3, 7]
    (data,) = read_datasets([Input(digits)], TOGETHER)
    assert (data.y.tolist(), data.class_names) == ([0, 1], ("3", "7"))


def with_palette(classes):
    """A palette of only the colours in use, as PNG optimisers write."""
    used, indices = np.unique(classes, return_inverse=True)
    image = Image.fromarray(indices.astype(np.uint8)).convert("P")
    image.putpalette(COLOURS[used].tobytes())
    return image


def save_masks(root, test, draw):
    for part, classes in ("train", THREE), ("test", test):
        save_image(root / part / "images/a.png", noise(0))
        save_image(root / part / "masks/a.png", draw(classes))


@pytest.mark.parametrize("shades", [COLOURS, np.array([0, 128, 255], np.uint8), np.array([0, 100, 200], np.uint8)])
def test_masks_keep_their_numbers_where_a_part_lacks_a_class(tmp_path, shades):
    test = np.where(THREE == 1, 0, THREE)
    save_masks(tmp_path, test, shades.__getitem__)
    for data in ways_to_read_both(tmp_path):
        assert np.array_equal(data.masks[0], test)


def test_masks_with_a_palette_each_go_by_their_colours(tmp_path):
    test = np.where(THREE == 1, 0, THREE)
    save_masks(tmp_path, test, with_palette)
    assert np.array_equal(load_data(tmp_path, part="test").masks[0], test)


def test_array_masks_too_and_ones_beside_whites():
    x, test = np.zeros((1, 16, 16), np.uint8), np.where(THREE == 1, 0, THREE)[None]
    parts = {"x_train": x, "masks_train": THREE[None] * 100, "x_test": x, "masks_test": test * 100}
    assert np.array_equal(load_data(parts, part="test").masks, test)
    ones, whites = both({"x": x, "masks": test // 2}, {"x": x, "masks": test // 2 * 255})
    assert np.array_equal(ones.masks, whites.masks)


@pytest.mark.parametrize("kind", [np.uint16, np.int32, np.float32])
def test_twelve_bit_frames_span_black_to_white(tmp_path, kind):
    save_image(tmp_path / "train/a.tif", np.full((16, 16), 4095, kind))
    save_image(tmp_path / "test/a.tif", np.full((16, 16), 819, kind))
    for data in ways_to_read_both(tmp_path):
        assert data.x.max() == pytest.approx(0.2)
    assert load_data(tmp_path / "test", DataOptions(pixel_range=(0, 1638))).x.max() == 0.5


def test_later_pixels_may_pass_white_but_not_all_of_them(tmp_path):
    frame = np.full((16, 16), 900, np.uint16)
    reading = load_data(save_image(tmp_path / "a.tif", frame)).reading
    with pytest.raises(InputError, match="another scale"):
        load_data(save_image(tmp_path / "b.tif", frame * 64), reading=reading)
    frame[0, 0] = 4000
    glaring = load_data(save_image(tmp_path / "c.tif", frame), reading=reading)
    assert glaring.x[0, 0, 0, :2].tolist() == pytest.approx([1, 900 / 1023])


def test_twelve_bit_colour(tmp_path):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    values = np.random.default_rng(0).integers(0, 4096, (4, 5, 3)).astype(">u2")
    header, rows = struct.pack(">IIBBBBB", 5, 4, 16, 2, 0, 0, 0), b"".join(b"\0" + row.tobytes() for row in values)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
    assert load_data(tmp_path / "a.png").x[0].transpose(1, 2, 0) == pytest.approx(values / 4095)


def test_each_page_of_a_tiff_is_an_image_but_a_thumbnail_is_none(tmp_path):
    pages = [Image.fromarray(noise(seed)) for seed in range(3)]
    save_image(tmp_path / "stack.tif", pages[0], save_all=True, append_images=[*pages[1:], pages[0].resize((4, 4))])
    data = load_data(tmp_path / "stack.tif")
    assert np.array_equal(data.x[:, 0], pages)
    assert data.names[2] == "stack.tif, page 3" and "Each page" in data.notes[0]
    film = save_image(tmp_path / "film.gif", pages[0], save_all=True, append_images=pages[1:])
    assert load_data(film).notes == ("Only the first frame was read of film.gif.",)


@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("share", [0.02, 0.6])
def test_a_file_that_is_cut_short_is_named(tmp_path, ending, share):
    class_folders(tmp_path, ["a", "b"])
    cut = save_image(tmp_path / f"b/cut.{ending}", noise(0, (200, 200, 3)))
    cut.write_bytes(cut.read_bytes()[: int(share * cut.stat().st_size)])
    with pytest.raises(InputError, match=f"b/cut.{ending}"):
        load_data(tmp_path)


def test_loaded_photographs_are_resized_once_unless_they_were_changed(tmp_path):
    for seed, size in enumerate([(40, 60, 3), (90, 50, 3), (70, 70, 3)]):
        save_image(tmp_path / f"{seed}.jpg", noise(seed, size))
    wanted, loaded = {"shape": (3, 16, 16), "crop": 0.9}, load_data(tmp_path)
    direct = load_data(tmp_path, **wanted).x
    assert np.array_equal(load_data(loaded.take(np.array([2, 0])), **wanted).x, direct[[2, 0]])
    untouched = load_data(tmp_path)
    loaded.x[:] = 7
    assert (load_data(loaded, **wanted).x == 7).all()
    save_image(tmp_path / "0.jpg", np.zeros((40, 60, 3), np.uint8))
    assert load_data(untouched, **wanted).x[0].mean() > 100


def test_a_validation_part_is_never_dropped_in_silence(tmp_path):
    for count, part in enumerate(["train", "val", "test"], 1):
        class_folders(tmp_path / part, ["a", "b"], count)
    assert "Its val part was left out." in both(tmp_path, tmp_path)[0].notes
    assert len(load_data(tmp_path, DataOptions(part="val"))) == 4


def test_labelme_classes_are_the_same_in_any_spelling(tmp_path):
    for name, label in ("a", "crack"), ("b", "Crack"), ("c", "crack"):
        save_image(tmp_path / f"{name}.jpg", noise(0))
        shape = {"label": label, "points": [[0, 0], [5, 5]], "shape_type": "rectangle"}
        (tmp_path / f"{name}.json").write_text(json.dumps({"shapes": [shape], "imagePath": f"{name}.jpg"}))
    data = load_data(tmp_path)
    assert (data.mask_names, data.masks[:, 0, 0].tolist()) == (("background", "crack"), [1, 1, 1])


def test_missing_masks_stop_only_what_needs_them(tmp_path):
    save_masks(tmp_path, THREE, COLOURS.__getitem__)
    (tmp_path / "test/masks/a.png").unlink()
    with pytest.raises(InputError, match="no mask for test/images/"):
        load_data(tmp_path, part="test")
    assert "There is no mask for test/images/." in load_data(tmp_path).notes
    assert both(tmp_path, tmp_path, Needs(masks=False))[1].masks is None
