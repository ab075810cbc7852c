import io
import shutil
import stat
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pytest
from PIL import Image
from torchvision import transforms

from core.base.errors import InputError
from core.data import limits
from core.data.load import load_data, load_table
from core.data.options import DataOptions
from core.data.sources import has_parts, is_table

GREY = np.arange(0, 240, 5, dtype=np.uint8).reshape(6, 8)


def save(folder, *names, size=(8, 6), shade=100):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", size, shade).save(folder / name)
    return folder


def classes(data):
    return [data.class_names[number] for number in data.y]


@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
def test_a_folder_for_each_class_amid_clutter(tmp_path, packing):
    folder = save(tmp_path / "set", "pets/dog/b.png", "pets/cat/a.PNG", "pets/cat/more/c.jpg", "__MACOSX/pets/x.png")
    for clutter in "pets/cat/._a.png", "pets/Thumbs.db", ".DS_Store":
        (folder / clutter).write_bytes(b"clutter")
    source = shutil.make_archive(folder, packing, folder) if packing else folder
    data = load_data(source)
    assert (data.x.shape, classes(data)) == ((3, 1, 6, 8), ["cat", "cat", "dog"])
    assert data.names == ("cat/a.PNG", "cat/more/c.jpg", "dog/b.png")
    assert not is_table(source) and not has_parts(source)
    assert load_data(source, DataOptions(image_labels="none")).y is None


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["10/a.png", "2/b.png"], [10, 2]),
        (["2_403.jpg", "7_1.jpg"], [2, 7]),
        (["2_403.jpg"], [2]),
        (["cat.0.jpg", "cat.1.jpg", "dog.0.jpg", "dog.1.jpg"], [0, 0, 1, 1]),
        (["mask/a.png", "no_mask/b.png"], [0, 1]),
        (["IMG_1.jpg", "IMG_2.jpg", "DSC_1.jpg", "DSC_2.jpg"], None),
        (["20240101_120000.jpg", "20240102_120000.jpg"], None),
        (["tile_1.png", "tile_2.png"], None),
        (["train/a.png", "test/b.png"], None),
    ],
)
def test_labels_from_names(tmp_path, names, labels):
    y = load_data(save(tmp_path, *names)).y
    assert (None if y is None else y.tolist()) == labels


def test_parts_share_their_class_numbers(tmp_path):
    save(tmp_path, "train/ant/1.png", "train/bee/2.png", "val/bee/3.png")
    assert has_parts(tmp_path)
    assert load_data(tmp_path).y.tolist() == [0, 1]
    assert load_data(tmp_path, part="test").y.tolist() == [1]
    assert len(load_data(tmp_path, DataOptions(part="train"), part="test")) == 2


def test_a_limit_reaches_every_class_and_decodes_no_more(tmp_path):
    save(tmp_path, *(f"{name}/{number}.png" for name in "ab" for number in range(3)))
    (tmp_path / "a/1.png").write_bytes((tmp_path / "a/1.png").read_bytes()[:45])
    data = load_data(tmp_path, limit=2)
    assert (classes(data), data.positions.tolist(), data.source_length) == (["a", "b"], [0, 3], 6)
    with pytest.raises(InputError, match=r"a/1\.png cannot be read as an image"):
        load_data(tmp_path)


def test_every_kind_of_image_comes_out_as_a_viewer_shows_it(tmp_path):
    image = Image.fromarray(GREY)
    image.save(tmp_path / "grey.png")
    image.convert("RGB").save(tmp_path / "colour.bmp")
    image.convert("P").save(tmp_path / "palette.png")
    image.convert("CMYK").save(tmp_path / "print.tif")
    Image.fromarray(GREY.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(GREY / np.float32(255)).save(tmp_path / "float.tif")
    Image.fromarray(np.dstack([GREY * 0] * 3 + [255 - GREY])).save(tmp_path / "black ink.png")
    exif = Image.Exif()
    exif[274] = 6
    for name in "sideways.png", "sideways.tif":
        Image.fromarray(np.rot90(GREY)).save(tmp_path / name, exif=exif)
    data = load_data(tmp_path)
    assert data.x.dtype == np.float32 and not any("resized" in note for note in data.notes)
    np.testing.assert_allclose(data.x, np.broadcast_to(GREY / 255, (9, 3, 6, 8)), atol=1e-6)


def test_mixed_sizes_take_the_median_or_what_is_asked(tmp_path):
    for side in 8, 20, 40:
        save(tmp_path, f"{side}.png", size=(side, side // 2))
    assert load_data(tmp_path).shape == (1, 10, 20)
    assert load_data(tmp_path, max_side=10).shape == (1, 5, 10)
    assert load_data(tmp_path, DataOptions(image_size=16)).shape == (1, 16, 16)
    assert load_data(tmp_path, shape=(784,)).shape == (1, 28, 28)
    data = load_data(tmp_path, shape=(3, 4, 8))
    assert data.shape == (3, 4, 8) and (data.x == 100).all() and "resized to 8 × 4" in data.notes[0]


def test_a_centre_crop_matches_torchvision(tmp_path):
    image = Image.radial_gradient("L").crop((0, 40, 240, 200)).convert("RGB")
    image.save(tmp_path / "photo.png")
    steps = transforms.Compose([transforms.Resize(40, Image.BICUBIC), transforms.CenterCrop(32)])
    ours = load_data(tmp_path / "photo.png", shape=(3, 32, 32), crop=0.8).x[0].transpose(1, 2, 0)
    np.testing.assert_allclose(ours, np.asarray(steps(image), float), atol=1)


@pytest.mark.parametrize("name", ["../outside.png", "/outside.png", "C:\\outside.png", "a\\..\\..\\outside.png"])
def test_an_archive_that_reaches_outside_is_refused(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr(name, b"picture")
    with pytest.raises(InputError, match="outside the archive"):
        load_data(tmp_path / "set.zip")


def test_links_in_archives_are_refused(tmp_path):
    target = str(save(tmp_path, "private.png") / "private.png")
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        link = zipfile.ZipInfo("a.png")
        link.external_attr = (stat.S_IFLNK | 0o777) << 16
        archive.writestr(link, target)
    with tarfile.open(tmp_path / "set.tar", "w") as archive:
        link = tarfile.TarInfo("a.png")
        link.type, link.linkname = tarfile.SYMTYPE, target
        archive.addfile(link, io.BytesIO())
    for name in "set.zip", "set.tar":
        with pytest.raises(InputError, match="is a link"):
            load_data(tmp_path / name)


def test_images_and_archives_past_the_limits_are_refused(tmp_path, monkeypatch):
    folder = save(tmp_path / "set", "a.bmp", size=(100, 100))
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 5000)
    monkeypatch.setattr(limits, "IMAGE_PIXELS", 9999)
    with pytest.raises(InputError, match="bytes unpacked, and the limit is 5,000"):
        load_data(shutil.make_archive(folder, "zip", folder))
    with pytest.raises(InputError, match="10,000 pixels, and the limit is 9,999"):
        load_data(folder)


def test_what_is_no_set_of_images_gets_one_message(tmp_path):
    with pytest.raises(InputError, match="holds no files"):
        load_data(tmp_path)
    (tmp_path / "cut.zip").write_bytes(b"PK\3\4")
    with pytest.raises(InputError, match="as an archive"):
        load_data(tmp_path / "cut.zip")
    with pytest.raises(InputError, match="a table is needed"):
        load_table(save(tmp_path / "set", "a.png"))


def test_images_and_arrays_load_without_the_heavy_libraries(tmp_path):
    save(tmp_path, "a.png", "b.png")
    (tmp_path / "index.csv").write_text("name,class\na,x\nb,y\n")
    code = (
        "import sys; from core.data.load import load_data; load_data(sys.argv[1]); load_data('sample:fashion-mnist');"
        "print({'torch', 'pandas', 'pyarrow', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).strip() == "set()"
