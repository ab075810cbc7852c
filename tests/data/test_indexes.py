import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from core.base.errors import InputError
from core.data.load import load_data


def folder_of(root, images, indexes):
    for name in [*images, *indexes]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
    for name in images:
        Image.new("L", (4, 4)).save(root / name)
    for name, text in indexes.items():
        (root / name).write_text(text)
    return root


def classes_of(data):
    return [data.class_names[number] for number in data.y]


@given(
    st.sampled_from([",", ";", "\t", ", "]),
    st.sampled_from(["", "Parts, as inspected\n", "Inspection\n\n", "\n\n"]),
    st.sampled_from(["name", "File Name", "IMAGE_PATH"]),
    st.sampled_from([str, str.upper, lambda file: file[0], lambda file: f".\\{file}"]),
    st.permutations([("a.png", "ok", "7"), ("b.png", "crack", "9"), ("c.png", "crack", "7"), ("d.png", "Crack", "2")]),
)
def test_an_index_means_the_same_however_it_was_saved(separator, title, heading, spell, rows):
    lines = [(heading, "Class", "Group"), ("", "", ""), *((spell(file), *rest) for file, *rest in rows)]
    text = title + "\n".join(map(separator.join, lines))
    with tempfile.TemporaryDirectory() as root:
        data = load_data(folder_of(Path(root), [f"{name}.png" for name in "abcd"], {"index.csv": text}))
    assert classes_of(data) == ["ok", "crack", "crack", "crack"]
    assert data.groups[0] == data.groups[2] and len(set(data.groups)) == 3


@pytest.mark.parametrize("names", [("train.csv", "test_labels.csv"), ("train/labels.csv", "test/labels.csv")])
def test_each_part_takes_its_own_index_where_file_names_repeat(tmp_path, names):
    indexes = dict(zip(names, ["file,label\n1.png,cat\n2.png,dog", "file,label\n1.png,dog\n2.png,cat"], strict=True))
    folder_of(tmp_path, [f"{part}/{number}.png" for part in ("train", "test") for number in (1, 2)], indexes)
    assert classes_of(load_data(tmp_path, part="train")) == ["cat", "dog"]
    assert classes_of(load_data(tmp_path, part="test")) == ["dog", "cat"]


def test_of_several_likely_headings_the_documented_ones_are_read(tmp_path):
    index = "image,name,class_name,category\nfront,a,tabby,cat\nside,b,poodle,dog"
    assert classes_of(load_data(folder_of(tmp_path, ["a.png", "b.png"], {"index.csv": index}))) == ["cat", "dog"]


def test_classes_and_groups_may_come_from_two_files(tmp_path):
    indexes = {"classes.csv": "file,label\na,cat\nb,dog", "groups.csv": "file,group\na,1\nb,1"}
    data = load_data(folder_of(tmp_path, ["a.png", "b.png"], indexes))
    assert (classes_of(data), data.groups.tolist()) == (["cat", "dog"], [0, 0])


@pytest.mark.parametrize(
    ("indexes", "message"),
    [
        ({"index.csv": "file,label\na,cat\nb,dog\na,dog"}, "lists a again"),
        ({"new.csv": "file,label\na,cat\nb,dog", "old.csv": "file,label\na,dog\nb,dog"}, "disagree on .* a.png"),
        ({"index.csv": "file,label\na,cat\nc,dog"}, "no row for b.png"),
        ({"index.csv": "file,label\na,\nb,dog"}, "a.png has no class"),
    ],
)
def test_an_unclear_index_is_refused_by_name(tmp_path, indexes, message):
    with pytest.raises(InputError, match=message):
        load_data(folder_of(tmp_path, ["a.png", "b.png"], indexes))


def test_a_table_that_is_no_index_is_pointed_out(tmp_path):
    images = [f"{name}.png" for name in "abcdefghij"]
    data = load_data(folder_of(tmp_path, images, {"index.csv": "picture,animal\na,cat\nb,dog"}))
    assert data.y is None and any("No classes or groups were read from index.csv" in note for note in data.notes)
