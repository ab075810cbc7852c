"""The finding of a check, and its notes."""

import numpy as np

from core.checks.labels import FEWEST_A_CLASS
from core.checks.result import JUNK, CheckResult, Counts
from core.data.corrections import INDEX_FILE
from core.data.limits import count, some
from core.data.parts import IN_ORDER

_WITHOUT_NETWORK = (
    "The pretrained network could not be downloaded, so this check used only edges and colours: it finds fewer wrong "
    "labels, and no off-topic images."
)


def finding(result: CheckResult, had_no_network: bool) -> str:
    counts, unit = result.counts, result.unit
    found = list(filter(None, [_labels(counts), _copies(counts, unit), _junk(result), _rare(result)]))
    sentences = [_WITHOUT_NETWORK] if had_no_network else []
    if found:
        sentences += [f"{count(counts.examples, unit)} checked.", *found]
    else:
        sentences.append(f"Nothing was found wrong in {count(counts.examples, unit)}.")
    if why := result.skipped.get("wrong-label"):
        sentences.append(f"{why.capitalize()}." if counts.judged else f"No labels were checked: {why}.")
    if len(result.flagged()):
        sentences.append(f"Look through the suggestions, then give {INDEX_FILE} to any command in place of the data.")
    elif counts.rare_classes:
        sentences.append("Collect more of those, or merge them with other classes.")
    return " ".join(sentences)


def notes(result: CheckResult, side: int | None) -> list[str]:
    said = []
    if side:
        said.append(f"Images were compared by the features of {result.config.encoder}, at {side} pixels a side.")
    elif result.features == "plain":
        said.append("Images were compared by their edges and colours.")
    if why := result.skipped.get("off-topic"):
        said.append(f"Off-topic images were not looked for: {why}.")
    if result.unit == "row" and not result.class_names:
        said.append("To have labels checked, name their column with --label.")
    elif result.unit == "row":
        said.append(
            "Where a label records an outcome, such as a default on a loan, a listed one may only be a surprise."
        )
    unjudged = (result.labels >= 0) & (result.suggested < 0)
    if result.counts.judged and unjudged.any():
        said.append(f"Labels of a class with fewer than {FEWEST_A_CLASS} different examples are never listed.")
    training = result.parts == IN_ORDER.index("train")
    if (result.labels[training] >= 0).any():
        unseen = np.setdiff1d(result.labels[result.labels >= 0], result.labels[training])
        if len(unseen):
            said.append(f"The train part has no example of {some([result.class_names[each] for each in unseen])}.")
    return said


def _labels(counts: Counts) -> str:
    if not counts.wrong_listed:
        return ""
    if counts.wrong_listed == 1:
        return f"1 label looks wrong, with a chance of {min(counts.wrong_listed_expected, 0.99):.0%}."
    expected = (
        f"{counts.wrong_listed:,} labels look wrong, and about {counts.wrong_listed_expected:,.0f} of them really are"
    )
    if (missed := round(counts.wrong_expected - counts.wrong_listed_expected)) > 1:
        return f"{expected}; about {missed:,} more mistakes cannot be singled out."
    return f"{expected}."


def _copies(counts: Counts, unit: str) -> str:
    if not counts.duplicates:
        return ""
    sentence = f"{count(counts.duplicates, unit)} {'is a spare copy' if counts.duplicates == 1 else 'are spare copies'}"
    if counts.leaked:
        sentence += (
            f", and {counts.leaked:,} of the {count(counts.held_out, f'held-out {unit}')} "
            f"{'is' if counts.leaked == 1 else 'are'} also in an earlier part, which flatters any test"
        )
    if counts.conflicting:
        return f"{sentence}. {counts.conflicting:,} copies disagree on their class."
    return f"{sentence}."


def _junk(result: CheckResult) -> str:
    total = result.counts.junk
    # A black image is both blank and dark, and counts as the first.
    first = np.argmax([result.problems[kind] for kind in JUNK], 0)[result.junk]
    kinds = [f"{found:,} {kind}" for kind, found in zip(JUNK, np.bincount(first), strict=False) if found]
    return (
        f"{count(total, 'image')} {'is' if total == 1 else 'are'} of little use: {', '.join(kinds)}." if total else ""
    )


def _rare(result: CheckResult) -> str:
    return f"There are very few examples of {some(result.rare_classes)}." if result.rare_classes else ""
