"""Folders of images as public data sets and annotation tools lay them out."""

import io
import json
import os
import shutil
import unicodedata
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.base.errors import InputError
from core.data.entries import Entry, list_entries
from core.data.images.image_set import ImageSet
from core.data.images.layout import find_examples
from core.data.images.pixels import Frame
from core.data.options import DataOptions


def find(names, contents=None, **options):
    files = dict.fromkeys(names.split(), b"") | (contents or {})
    entries = [Entry(name, lambda name=name: io.BytesIO(files[name])) for name in sorted(files)]
    examples, notes = find_examples(entries, DataOptions(**options))
    return examples, " ".join(notes)


# The photographs, each with its mask after a colon; then the files to leave out; and what the notes must name.
LAYOUTS = {
    "VOC": (
        "JPEGImages/1.jpg:SegmentationClass/1.png",
        "JPEGImages/2.jpg SegmentationObject/1.png SegmentationClassAug/1.png SegmentationClassAug/2.png",
        "JPEGImages/2.jpg SegmentationObject/ SegmentationClassAug/",
    ),
    "labelme2voc": (
        "JPEGImages/1.jpg:SegmentationClassPNG/1.png",
        "SegmentationClass/1.npy SegmentationClassVisualization/1.jpg SegmentationObjectPNG/1.png",
        "SegmentationClassVisualization/ SegmentationObjectPNG/",
    ),
    "labelme2voc for boxes": ("JPEGImages/1.jpg", "AnnotationsVisualization/1.jpg", "AnnotationsVisualization/"),
    "LabelMe's export": (
        "a_json/img.png:a_json/label.png b_json/img.png:b_json/label.png",
        "a_json/label_viz.png b_json/label_viz.png",
        "label_viz",
    ),
    "MVTec": (
        "train/good/0.png test/good/0.png test/cut/0.png:ground_truth/cut/0_mask.png "
        "test/color/0.png:ground_truth/color/0_mask.png test/label/0.png:ground_truth/label/0_mask.png "
        "test/overlay/0.png:ground_truth/overlay/0_mask.png",
        "",
        "background test/good/",
    ),
    "MVTec 3D": ("train/good/rgb/0.png test/cut/rgb/0.png:test/cut/gt/0.png", "", "background"),
    "BTAD": ("01/train/ok/0.bmp 01/test/ko/0.bmp:01/ground_truth/ko/0.png 02/train/ok/0.png", "", "01/train/ok/"),
    "VisA": ("Images/Normal/0.JPG Images/Anomaly/0.JPG:Masks/Anomaly/0.png", "", "Images/Normal/"),
    "Anomalib": ("normal/0.png abnormal/0.png:mask/0.png", "", "normal/"),
    "KolektorSDD": ("kos01/Part0.jpg:kos01/Part0_label.bmp kos02/Part0.jpg:kos02/Part0_label.bmp", "", ""),
    "KolektorSDD2": ("train/1.png:train/1_GT.png test/2.png:test/2_GT.png", "", ""),
    "magnetic tiles": ("MT_Crack/Imgs/1.jpg:MT_Crack/Imgs/1.png MT_Free/Imgs/2.jpg", "", "MT_Free"),
    "Cityscapes": (
        "leftImg8bit/train/ulm/ulm_1_leftImg8bit.png:gtFine/train/ulm/ulm_1_gtFine_labelIds.png",
        " ".join(f"gtFine/train/ulm/ulm_1_gtFine_{kind}.png" for kind in ("color", "instanceIds", "labelTrainIds")),
        "gtFine_color gtFine_instanceIds",
    ),
    "CamVid": ("train/E5_1.png:train_labels/E5_1_L.png val/E5_2.png:val_labels/E5_2_L.png", "", ""),
    "SegNet": ("train/1.png:trainannot/1.png test/1.png:testannot/1.png", "", ""),
    "MMSegmentation": ("img_dir/train/1.jpg:ann_dir/train/1.png img_dir/val/1.jpg:ann_dir/val/1.png", "", ""),
    "Roboflow": ("valid/a_jpg.rf.9c.jpg:valid/a_jpg.rf.9c_mask.png", "", ""),
    "Supervisely": ("img/1.jpg:masks_machine/1.png", "masks_human/1.png masks_instances/1.png", "masks_human/"),
    "ISIC": ("Training_Input/I_1.jpg:Training_GroundTruth/I_1_segmentation.png", "", ""),
    "Oxford pets": ("images/pug_1.jpg:annotations/trimaps/pug_1.png", "", ""),
    "prefixes": ("images/image_1.png:masks/mask_1.png images/image_2.png:masks/mask_2.png", "", ""),
    "flat masks": ("images/cat/1.jpg:masks/1.png images/dog/2.jpg:masks/2.png", "", ""),
    "by defect": ("crack_images/1.jpg:crack_masks/1.png dent_images/1.jpg:dent_masks/1.png", "", ""),
    "a class named mask": ("images/mask/1.jpg:masks/mask/1.png images/hat/1.jpg:masks/hat/1.png", "", ""),
    "extras": (
        "images/1.jpg:masks/1.png",
        "masks_color/1.png overlays/1.jpg checked/1.jpg legend.png images/1_overlay.jpg",
        "masks_color/ overlays/ checked/ legend.png 1_overlay",
    ),
    "plain words": ("photos/1.jpg:masks/1.png", "overlays/1.jpg", "overlays/"),
    "charts": ("images/ok/1.jpg images/ng/2.jpg", "visualizations/summary.png", "visualizations/"),
    "masks worn": ("train/mask/1.jpg train/no_mask/1.jpg test_images/1.jpg", "", ""),
    "overlays alone": ("images/ok/1.jpg images/ng/1.jpg", "overlays/ng/1.jpg", "overlays/ng/"),
}


@pytest.mark.parametrize("outer", ["", "labels/test data/"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_photographs_are_examples_and_each_has_its_own_mask(layout, outer):
    pairs, others, named = LAYOUTS[layout]
    files = {outer + name: b"" for name in f"{pairs.replace(':', ' ')} {others}".split()}
    examples, notes = find("README.txt", files)
    found = {":".join(file.name.removeprefix(outer) for file in (e.image, e.mask) if file) for e in examples}
    assert found == set(pairs.split())
    assert all(name in notes for name in named.split())


@pytest.mark.parametrize("outer", ["", "images/", "train/"])
@pytest.mark.parametrize(
    "classes",
    [
        "mask no_mask",
        "with_mask without_mask",
        "face face_mask",
        "masks gloves",
        "label cap",
        "overlay plain",
        "mask overlay normal",
        "contest protest latest",
        "blood_test urine_test",
        "blood_test train",
        "car train",
        "valid invalid",
    ],
)
def test_a_class_may_have_any_name(classes, outer):
    examples, _ = find(" ".join(f"{outer}{name}/{number}.png" for name in classes.split() for number in (1, 2)))
    assert sorted(example.label for example in examples) == sorted(classes.split() * 2)
    assert not any(example.mask or example.part for example in examples)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("test/cut/0.png ground_truth/cut/0_mask.png test/hole/0.png", "no mask for test/hole/"),
        ("test/cut/0.png ground_truth/cut/0_mask.png test/not_ok/0.png", "no mask for test/not_ok/"),
        ("train/images/1.jpg train/masks/1.png val/images/2.jpg", "no mask for val/images/"),
        ("images/a/1.jpg masks/a/1.png images/b/1.jpg", "no mask for images/b/"),
        ("1.jpg 1.png 2.jpg 2.png 3.jpg", "no mask for 3.jpg"),
        ("test/cut/0.png ground_truth/cut/7.png", "No mask has the name of an image"),
        ("images/1.jpg masks/1.png labels/1.png", "two masks, labels/1.png and masks/1.png"),
    ],
)
def test_missing_masks_never_become_background(names, message):
    with pytest.raises(InputError, match=message):
        found = ImageSet("set", find(names)[0], [])
        found.raw(found.parts[-1], DataOptions(), Frame((4, 4)), None, masked=True)


@given(
    st.sampled_from(
        [
            "train val test",
            "Training Validation Testing",
            "train valid test1",
            "training_set validation-set TestSet",
            "trainset dev testset",
            "train2017 val2017 test2017",
            "seg_train seg_val seg_test",
            "train_images val_images test_images",
            "训练集 验证集 测试集",
        ]
    ),
    st.sampled_from(["{0}/{1}", "{1}/{0}", "images/{0}/{1}", "{0}/images/{1}", "{0}/{0}/{1}", "test_data/{0}/{1}"]),
    st.sampled_from(["cat", "contest", "blood_test"]),
)
def test_parts_in_any_spelling_and_nesting(spellings, nesting, label):
    parts = dict(zip(spellings.split(), ("train", "val", "test"), strict=True))
    meant = {f"{nesting.format(name, kind)}/1.png": (parts[name], kind) for name in parts for kind in (label, "dog")}
    examples, _ = find(" ".join(meant) + " README.txt")
    assert {example.image.name: (example.part, example.label) for example in examples} == meant


@pytest.mark.parametrize(
    ("names", "meant"),
    [
        (
            "test/car/1.png test/train/1.png train/car/1.png train/train/1.png",
            "test:car test:train train:car train:train",
        ),
        ("cat_test/1.png cat_train/1.png dog_test/1.png dog_train/1.png", "test:cat train:cat test:dog train:dog"),
        (
            "test1/1.jpg train/cat.0.jpg train/cat.1.jpg train/dog.0.jpg train/dog.1.jpg",
            "test:None train:cat train:cat train:dog train:dog",
        ),
        ("leftImg8bit/train/ulm/1.png leftImg8bit/val/bonn/2.png", "train:None val:None"),
    ],
)
def test_parts_and_classes_are_told_apart(names, meant):
    assert [f"{example.part}:{example.label}" for example in find(names)[0]] == meant.split()


def test_images_outside_the_parts_are_named_and_make_no_class():
    examples, notes = find("train/a/1.png train/b/1.png test/a/1.png pred/9.png chart.png")
    assert [(example.part, example.label) for example in examples] == [("test", "a"), ("train", "a"), ("train", "b")]
    assert "chart.png, pred/9.png" in notes


def test_an_annotation_takes_the_photograph_and_not_its_overlay():
    annotation = json.dumps({"shapes": [], "imagePath": "1.jpg"}).encode()
    examples, _ = find("Overlays/1.jpg photos/1.jpg", {"json/1.json": annotation})
    assert [example.image.name for example in examples] == ["photos/1.jpg"]


def test_the_encoding_option_reaches_an_index():
    index = {"index.csv": "file,class\n1.png,брак\n2.png,норма\n".encode("cp1251")}
    with pytest.raises(InputError, match=r"index\.csv.*--encoding"):
        find("1.png 2.png", index)
    assert [example.label for example in find("1.png 2.png", index, encoding="cp1251")[0]] == ["брак", "норма"]


def test_an_index_may_hold_whole_paths_and_composed_accents():
    index = {"index.csv": "path,class\nC:\\set\\a\\é.png,ok\nC:\\set\\b\\é.png,cut\n".encode()}
    assert [example.label for example in find(unicodedata.normalize("NFD", "a/é.png b/é.png"), index)[0]] == [
        "ok",
        "cut",
    ]


def test_gaps_in_an_index_are_no_group_and_whole_numbers_lose_their_point():
    examples, _ = find("a.png b.png c.png", {"index.csv": b"file,class,group\na,1.0,NA\nb,1,#N/A\nc,none,7.0\n"})
    assert [(example.label, example.group) for example in examples] == [("1", None), ("1", None), ("none", "7")]


def test_a_shape_without_a_label_is_refused():
    with pytest.raises(InputError, match=r"shapes\.0\.label.*no label"):
        find("1.png", {"1.json": b'{"shapes": [{"label": " ", "points": []}]}'})


@pytest.mark.parametrize("packing", [None, "tar"])
def test_a_latin_1_name_becomes_text(tmp_path, packing):
    (tmp_path / "set").mkdir()
    for name in b"caf\xe9.png", "été.png".encode():
        (tmp_path / "set" / os.fsdecode(name)).write_bytes(b"picture")
    source = shutil.make_archive(tmp_path / "set", packing, tmp_path / "set") if packing else "set"
    assert {entry.name: entry.read() for entry in list_entries(tmp_path / source)} == {
        "café.png": b"picture",
        "été.png": b"picture",
    }


@pytest.mark.parametrize(("encoding", "system"), [("utf-8", 3), ("latin-1", 3), ("cp437", 0)])
def test_names_in_a_zip_that_does_not_say_its_encoding(tmp_path, encoding, system):
    stored, stream = "café.png".encode(encoding), io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        member = zipfile.ZipInfo("x" * len(stored))
        member.create_system = system
        archive.writestr(member, b"picture")
    (tmp_path / "set.zip").write_bytes(stream.getvalue().replace(b"x" * len(stored), stored))
    assert [(entry.name, entry.read()) for entry in list_entries(tmp_path / "set.zip")] == [("café.png", b"picture")]
