"""The words that tools use in the names of folders and image files."""

import re
from functools import lru_cache

Words = tuple[str, ...]
Folders = tuple[str, ...]


def _listed(words: str) -> frozenset[str]:
    return frozenset(words.split())


PARTS = {
    **dict.fromkeys(_listed("train training trainval 训练 训练集"), "train"),
    **dict.fromkeys(_listed("val valid validation validate dev eval evaluation 验证 验证集"), "val"),
    **dict.fromkeys(_listed("test testing tests 测试 测试集"), "test"),
}
PICTURES = _listed("image images img imgs")
PICTURES_BESIDE_MASKS = PICTURES | _listed("photo photos pictures frames rgb raw original originals input inputs sat")
"""Where no masks lie beside them, most of these could be classes."""
NEVER_A_CLASS = _listed("groundtruth segmentationclass gtfine annotations annot trimaps")
MASKS = NEVER_A_CLASS | _listed("mask masks label labels gt seg segs segmentation segmentations annotation ann")
SECOND_CHOICE = _listed("color colour colored coloured rgb png aug raw coarse trainids machine")
"""Beside a word for masks, another copy of them."""
RENDERINGS = _listed(
    "segmentationobject instance instances instanceids visualization visualizations visualisation visualisations "
    "visualized viz vis overlay overlays overlaid blended annotated preview previews thumb thumbs thumbnail thumbnails "
    "heatmap heatmaps pred preds prediction predictions"
)
"""Pictures made from a photograph or its mask, and masks that number objects and not classes."""
FILLER = _listed("set data dataset dir folder split all full final new my public private")
DEFECTIVE = _listed("abnormal anomaly anomalies anomalous bad defect defects defective faulty ng nok ko")

_FLAWLESS = re.compile(
    r"((?!(not|non|no|n|ab|un) )\w+ )?"  # One word may come first, as in MT_Free, but no denial.
    r"(good|ok|okay|normal|free|flawless|pass|passed|negatives?|healthy|clean|intact|background|gut|io|良品|正常|合格)"
    r"( (parts?|samples?|ones))?|(no|non|not|without) ?(defect|anomal|crack|fault)\w*|无缺陷"
)
# The data sets' own names for these things: VOC, Cityscapes, CamVid and Penn-Fudan.
_SPELLINGS = {
    r"(jpeg|png)_?images|leftimg8bit(_trainvaltest)?|imgsfine|\d*_?stillsraw_full": "images",
    r"ground[_ -]?truths?|labeledapproved_full|pedmasks": "groundtruth",
    r"segmentation[_ -]?class": "segmentationclass",
    r"segmentation[_ -]?object": "segmentationobject",
    r"gtfine(_trainvaltest)?": "gtfine",
    r"gtcoarse": "gtfine coarse",
    r"labelids": "label",
    r"labeltrainids": "label trainids",
    r"instanceids": "instanceids",
    r"annot\b": "annot",
    r"masks_human": "masks overlay",  # Supervisely's side-by-side pictures.
}
_ANY_SPELLING = re.compile("|".join(_SPELLINGS), re.IGNORECASE)
_RUN_TOGETHER = re.compile(r"\b(train|training|val|valid|validation|test|testing)(set|data|images|masks|labels)\b")


def words_of(name: str) -> Words:
    """TrainImages, train_images and trainimages are all (train, images)."""
    if _ANY_SPELLING.search(name):
        for pattern, usual in _SPELLINGS.items():
            name = re.sub(pattern, f" {usual} ", name, flags=re.IGNORECASE)
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return tuple(_RUN_TOGETHER.sub(r"\1 \2", " ".join(words)).split())


def telling_words(folder: str) -> Words:
    """Without numbers, and without the words that any folder of pictures may have."""
    return tuple(word for word in words_of(folder) if word not in PICTURES | FILLER and not word.isdecimal())


def plain_part(folder: str) -> str:
    """The part that a folder such as Training, test_set or val2017 names, if it says nothing else."""
    words = telling_words(folder)
    return PARTS.get(words[0], "") if len(words) == 1 else ""


def holds_pictures(folder: str) -> bool:
    """Whether a folder such as images or img_dir says only that."""
    words = set(words_of(folder))
    return bool(words & PICTURES) and words <= PICTURES | FILLER


@lru_cache
def is_flawless(folder: str) -> bool:
    return bool(_FLAWLESS.fullmatch(" ".join(word for word in telling_words(folder) if word not in PARTS)))
