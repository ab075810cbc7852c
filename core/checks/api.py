"""Is anything wrong with this data? The check from start to end. It imports PyTorch only to compute new features."""

from pathlib import Path

import numpy as np

from core.base.progress import SILENT, Progress
from core.base.result import timed
from core.checks import exports, wording
from core.checks.config import CheckConfig
from core.checks.copies import sort_out_copies
from core.checks.evidence import Evidence, examine_images, examine_tables
from core.checks.examples import Examples, read_examples
from core.checks.labels import rare_classes
from core.checks.result import JUNK, LISTED_FROM, CheckResult, Problem
from core.checks.shown import with_examples
from core.data.options import AS_FOUND, DataOptions
from core.data.sources import Source
from core.models.options import AS_SAVED, ModelOptions, require_no_model
from core.runs.spread import LOCAL, Spread

_DEFAULTS = CheckConfig()


def check_data(
    data: Source,
    config: CheckConfig = _DEFAULTS,
    progress: Progress = SILENT,
    *,
    data_options: DataOptions = AS_FOUND,
    model_options: ModelOptions = AS_SAVED,
    output: str | Path | None = None,
    spread: Spread = LOCAL,
) -> CheckResult:
    """Look for wrong labels, copies, leaks, junk and rare classes in all parts of a source.

    `output` is a folder for the list of problems and the corrected index. The work is one piece, so it is not spread.
    """
    require_no_model(model_options, "A check of data")
    seconds: dict[str, float] = {}
    with timed(seconds, "read"):
        examples = read_examples(data, data_options)
    with timed(seconds, "check"):
        examine = examine_tables if examples.tables else examine_images
        evidence = examine(examples, config, progress.part(0.05, 0.98))
        result = with_examples(_conclude(examples, evidence, config), examples)
    features = evidence.features
    notes = wording.notes(result, features.side if features else None)
    if features:
        notes = [*filter(None, [features.unavailable]), *features.notes, *notes]
    words = {
        "finding": wording.finding(result, had_no_network=bool(features and features.unavailable)),
        "notes": [*notes, *examples.notes],
    }
    result = result.model_copy(update={**words, "seconds": seconds})
    if output is not None:
        exports.write_files(Path(output).expanduser(), result)
    return result


def _conclude(examples: Examples, evidence: Evidence, config: CheckConfig) -> CheckResult:
    """The problems and the suggestions, as yet without words or pictures."""
    labels, doubts, own = examples.labels, evidence.doubts, np.arange(len(examples))
    problems: dict[Problem, np.ndarray] = {kind: evidence.junk.get(kind, np.zeros(len(own), bool)) for kind in JUNK}
    junk = np.any(list(problems.values()), 0)
    wrong = (doubts.chance >= LISTED_FROM) & (doubts.suggested >= 0) & ~junk
    copies = sort_out_copies(evidence.copies, examples.parts, labels, junk, [labels < 0, wrong, *evidence.flaws])
    is_copy, has_copy = copies.copy_of >= 0, np.bincount(evidence.copies)[evidence.copies] > 1
    skipped = dict(evidence.skipped)
    if doubts.why_not:
        skipped["wrong-label"] = doubts.why_not
    return CheckResult(
        finding="",
        fingerprints=examples.fingerprints,
        seconds={},
        device=evidence.features.device if evidence.features else "CPU",
        config=config,
        reading=examples.reading,
        origin=examples.origin,
        unit="row" if examples.tables else "image",
        features=evidence.kind,
        names=examples.names,
        parts=examples.parts.astype(np.int8),
        class_names=examples.class_names,
        labels=labels,
        chance_wrong=doubts.chance,
        suggested=doubts.suggested,
        problems=problems | {"wrong-label": wrong, "duplicate": is_copy | (junk & has_copy), "leak": copies.leak},
        copy_of=copies.copy_of,
        conflicting=copies.conflicting,
        rare_classes=[examples.class_names[number] for number in rare_classes(labels, evidence.copies)],
        skipped=skipped,
        corrected=np.where(wrong, doubts.suggested, labels),
        left_out=junk | (is_copy & (copies.copy_of != own)),
        pictures={},
        cells={},
    )
