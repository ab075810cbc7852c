import base64
import io
import json

import numpy as np
import pytest
from PIL import Image, ImageFilter

from core.base.errors import InputError
from core.data.load import load_data
from core.data.options import DataOptions

CLASSES = np.zeros((40, 60), np.uint8)
CLASSES[5:20, 10:30], CLASSES[25:35, 40:50] = 1, 2
PHOTO = Image.new("RGB", (60, 40), "teal")


def save(folder, **files):
    for name, image in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(folder / name)
    return folder


def encoded(image):
    stream = io.BytesIO()
    image.save(stream, "png")
    return base64.b64encode(stream.getvalue()).decode()


def annotate(path, *shapes, **fields):
    shapes = [dict(zip(("label", "shape_type", "points", "mask"), shape, strict=False)) for shape in shapes]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"shapes": shapes, "imageWidth": 60, "imageHeight": 40, **fields}))
    return path


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/a.jpg", "masks/a.png"),
        ("a.png", "a_mask.png"),
        ("a.jpg", "a.png"),
        ("JPEGImages/a.jpg", "SegmentationClass/a.png"),
        ("train_images/a.jpg", "train_masks/a_mask.png"),
    ],
)
def test_masks_are_paired_by_name(tmp_path, image, mask):
    data = load_data(save(tmp_path, **{image: PHOTO, mask: CLASSES}))
    assert (data.names, data.y) == ((image,), None)
    assert np.array_equal(data.masks, CLASSES[None])


def test_masks_of_every_kind_give_class_numbers(tmp_path):
    palette = Image.fromarray(CLASSES)
    palette.putpalette([0, 0, 0, 200, 0, 0, 0, 200, 0])
    binary, voided = (CLASSES > 0).astype(np.uint8), np.where(CLASSES == 2, 255, CLASSES).astype(np.uint8)
    smoothed = Image.fromarray(binary * 255).filter(ImageFilter.GaussianBlur(1.5))
    for mask, expected in (
        (palette, CLASSES),
        (np.array([[0, 0, 0], [0, 0, 255], [255, 0, 0]], np.uint8)[CLASSES], CLASSES),
        (np.array([0, 128, 255], np.uint8)[CLASSES], CLASSES),
        (CLASSES.astype(np.uint16), CLASSES),
        (binary * 255, binary),
        (binary > 0, binary),
        (smoothed, np.asarray(smoothed) > 127),
        (voided, voided),
    ):
        assert np.array_equal(load_data(save(tmp_path, **{"a.png": PHOTO, "a_mask.png": mask})).masks[0], expected)


def test_resizing_invents_no_class(tmp_path):
    data = load_data(save(tmp_path, **{"a.jpg": PHOTO, "a.png": CLASSES * 2}), DataOptions(image_size=23))
    assert (data.masks.shape, np.unique(data.masks).tolist()) == ((1, 23, 23), [0, 2, 4])


def test_an_index_gives_classes_and_groups(tmp_path):
    save(
        tmp_path, **{f"images/{name}.jpg": PHOTO for name in "abc"}, **{f"masks/{name}.png": CLASSES for name in "abc"}
    )
    (tmp_path / "index.csv").write_text("name;class;group\nc;crack;7\na;free;7\nb;crack;9\n")
    data = load_data(tmp_path)
    assert (data.y.tolist(), data.class_names, data.groups.tolist()) == ([1, 0, 0], ("crack", "free"), [0, 1, 0])


def test_a_folder_of_flawless_images_needs_no_masks(tmp_path):
    photos = dict.fromkeys(["train/good/0.png", "test/good/0.png", "test/crack/0.png"], PHOTO)
    data = load_data(save(tmp_path, **photos, **{"ground_truth/crack/0_mask.png": CLASSES}), part="test")
    assert (data.class_names, data.masks.any(axis=(1, 2)).tolist()) == (("crack", "good"), [True, False])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"images/b.jpg": PHOTO}, "no mask for images/b.jpg"),
        ({"masks/b.png": CLASSES}, "no image for the mask masks/b.png"),
        ({"masks/a.png": CLASSES[:10]}, "60 × 40 pixels, but its mask has 60 × 10"),
    ],
)
def test_mismatched_masks_are_named(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        load_data(save(tmp_path, **{"images/a.jpg": PHOTO, "masks/a.png": CLASSES} | files))


@pytest.mark.parametrize(
    ("shape", "area", "inside"),
    [
        (("rectangle", [[29, 19], [10, 5]]), 20 * 15, (10, 20)),
        ((None, [[0, 0], [39, 0], [0, 39]]), 40 * 41 / 2, (5, 5)),
        (("circle", [[30, 20], [39, 32]]), np.pi * 15.5**2, (33, 30)),
        (("line", [[10, 20], [49, 20]]), 40 * 10, (20, 30)),
        (("linestrip", [[10, 20], [30, 20], [49, 20]]), 40 * 10, (20, 45)),
        (("point", [[30, 20]]), np.pi * 5.5**2, (20, 30)),
        (("mask", [[20, 10], [24, 14]], encoded(Image.fromarray(np.eye(5, dtype=np.uint8)))), 5, (14, 24)),
    ],
)
def test_labelme_shapes_cover_their_area(tmp_path, shape, area, inside):
    data = load_data(annotate(tmp_path / "a.json", ("dent", *shape), imageData=encoded(PHOTO)))
    assert data.mask_names == ("background", "dent") and data.masks[0][inside] == 1
    assert data.masks.sum() == pytest.approx(area, rel=0.04)


def test_labelme_classes_are_shared_and_images_found_by_name(tmp_path):
    box = ("rectangle", [[0, 0], [9, 9]])
    save(tmp_path, **{"photos/one.jpg": PHOTO, "photos/two.jpg": PHOTO, "photos/spare.jpg": PHOTO})
    annotate(tmp_path / "notes/1.json", ("scratch", *box), imagePath="..\\photos\\one.jpg")
    annotate(tmp_path / "notes/2.json", ("dent", *box), ("__ignore__", "point", [[30, 30]]), imagePath="C:/two.jpg")
    data = load_data(tmp_path)
    assert data.mask_names == ("background", "dent", "scratch")
    assert (data.masks[:, 5, 5].tolist(), data.masks[1, 30, 30]) == ([2, 1], 255)
    assert "spare.jpg" in " ".join(data.notes)


@pytest.mark.parametrize("absolute", [True, False])
def test_an_annotation_cannot_name_a_file_elsewhere(tmp_path, absolute):
    save(tmp_path, **{"private.png": PHOTO})
    path = annotate(
        tmp_path / "upload/a.json", imagePath=str(tmp_path / "private.png") if absolute else "../private.png"
    )
    for source in path, path.parent:
        with pytest.raises(InputError, match="which is missing"):
            load_data(source)


def test_an_annotation_of_another_size_is_refused(tmp_path):
    with pytest.raises(InputError, match="annotated at 30 × 40"):
        load_data(annotate(tmp_path / "a.json", imageData=encoded(PHOTO), imageWidth=30))
