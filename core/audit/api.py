"""Is this model sound? An audit from start to end."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from uuid import uuid4

import numpy as np

from core.audit import exports, gate, wording
from core.audit.clock import Clock, OutOfTime
from core.audit.config import FIXED, AuditConfig
from core.audit.evidence import Evidence
from core.audit.result import AuditResult
from core.audit.rules import CHECKS
from core.audit.scorecard import Scorecard, compare
from core.audit.steps import STEPS, StepName, Task, why_not
from core.audit.subject import Subject
from core.audit.verdicts import scorecard_of, verdict_on
from core.base.devices import choose_device, device_name, falling_back_to_cpu
from core.base.errors import InputError
from core.base.files import locate
from core.base.progress import SILENT, Progress
from core.base.result import fingerprint
from core.data.options import AS_FOUND, DataOptions
from core.data.sources import Source
from core.models.load import ModelSource, load_model
from core.models.options import AS_SAVED, ModelOptions
from core.runs.spread import LOCAL, Spread


@falling_back_to_cpu
def audit_model(
    model: ModelSource,
    data: Source,
    config: AuditConfig = AuditConfig(),
    progress: Progress = SILENT,
    *,
    data_options: DataOptions = AS_FOUND,
    model_options: ModelOptions = AS_SAVED,
    output: str | Path | None = None,
    spread: Spread = LOCAL,
    baseline: AuditResult | str | Path | None = None,
) -> AuditResult:
    """Measure a model's accuracy on `data`, or on its test part, and grade the model and all the data.

    `baseline` is an earlier audit, or its scorecard.json. `output` is a folder for the summary and the scorecard,
    and with `config.fix` for the new model. `progress.on_part` hears of each verdict as it is reached.
    """
    start = monotonic()
    model_options.require_among([model])
    before = baseline.scorecard if isinstance(baseline, AuditResult) else baseline and Scorecard.read(locate(baseline))
    if before and config.fix:
        raise InputError("With --fix, the new model is compared with the old one. Leave out --baseline.")
    if before and config.eps not in (None, before.eps):
        raise InputError(f"The baseline was attacked with a budget of {before.eps:.4g}. Leave out --eps to use that.")
    subject = Subject.load(model, data, model_options, data_options, config.seed)
    config = config.model_copy(update={"eps": config.eps or (before.eps if before else subject.usual_budget)})
    folder = None if output is None else Path(output).expanduser()
    if config.fix:
        with TemporaryDirectory() as scratch:
            result = _fix_and_audit(subject, config, folder or Path(scratch), progress, spread)
    else:
        # Loading counts against the budget, but a long download must not use it up.
        evidence = _gather(subject, config, progress, spread, min(monotonic() - start, config.time_budget / 5))
        result = _conclude(subject, config, evidence, before or None)
    if folder:
        exports.write_files(folder, result)
    return result


def _fix_and_audit(
    subject: Subject, config: AuditConfig, folder: Path, progress: Progress, spread: Spread
) -> AuditResult:
    """Both models are audited on the same examples, which the new training did not see."""
    from core.audit.fixes import train_anew

    assert config.fix is not None
    start = monotonic()
    fixed = train_anew(subject, config, folder, progress.part(0, 0.6), spread)
    training = Evidence(notes=fixed.notes, seconds={"training": monotonic() - start})
    old = Subject.load(subject.model, subject.source, AS_SAVED, subject.options, config.seed, fixed.held_out)
    quietly = replace(progress.part(0.6, 0.75), on_part=SILENT.on_part)
    compared = config.model_copy(
        update={"only": tuple(name for name in config.checks if name != "theft") or ("theft",)}
    )
    before = _conclude(old, compared, _gather(old, compared, quietly, spread), None).scorecard
    model = load_model(fixed.model).replace(name=f"{subject.model.name} ({FIXED[config.fix]})")
    new = Subject.load(model, fixed.source, AS_SAVED, subject.options, config.seed, fixed.held_out)
    return _conclude(new, config, training.joined(_gather(new, config, progress.part(0.75, 1), spread)), before)


def _gather(subject: Subject, config: AuditConfig, progress: Progress, spread: Spread, loading: float = 0) -> Evidence:
    """Each step is a piece that a resumed run need not repeat. Its method may spread its own work further."""
    asked = [name for name, step in STEPS.items() if not step.checks or set(step.checks) & set(config.checks)]
    skipped: dict[str, str] = {name: reason for name in asked if (reason := why_not(name, subject))}
    weights = {name: STEPS[name].weight for name in asked if name not in skipped}
    evidence, clock = Evidence(skipped=skipped), Clock(config.time_budget - loading, weights)
    here, further = Spread(checkpoints=spread.checkpoints), replace(spread, checkpoints=None)
    data_stamp = [config.model_dump_json(exclude={"only"}), subject.sample.fingerprint(), subject.path or uuid4().hex]
    model_stamp, done, total = [*data_stamp, subject.model.fingerprint()], 0.0, sum(weights.values())
    for name, weight in weights.items():
        step = STEPS[name]
        so_far = partial(_announce, name, subject, config, progress, ending=" More are being tried.")
        task = Task(subject, config, evidence, clock.allow(name), further, so_far)
        piece = f"audit-{name}-{fingerprint(np.array(model_stamp if step.needs_model else data_stamp))[:16]}"
        stage = progress.part(done / total, (done := done + weight) / total, step.doing)
        found = here.map(_take_step, task, {piece: name}, Evidence, stage)[piece]
        clock.spend(name, found.seconds[name])
        evidence = evidence.joined(found)
        _announce(name, subject, config, progress, evidence)
    return evidence


def _take_step(task: Task, name: StepName, progress: Progress) -> Evidence:
    """Data that one method cannot use, such as too few examples, does not cost the user the other verdicts."""
    start = monotonic()
    try:
        found = STEPS[name].work(task, task.allowance.pacing(progress))
    except OutOfTime:
        found = Evidence(unfinished=[name])
    except InputError as error:
        if name not in ("abnormal", "theft"):
            raise
        found = Evidence(skipped={name: str(error)})
    return found.model_copy(update={"seconds": {name: monotonic() - start}})


def _announce(
    step: StepName, subject: Subject, config: AuditConfig, progress: Progress, evidence: Evidence, ending: str = ""
) -> None:
    if step == "accuracy":
        progress.announce(step, wording.about_accuracy(evidence, subject) + ending)
    for name in STEPS[step].checks:
        if name in config.checks and (name != "abnormal" or step == "abnormal"):
            progress.announce(name, f"{verdict_on(name, evidence, subject, config)}{ending}")


def _conclude(subject: Subject, config: AuditConfig, evidence: Evidence, before: Scorecard | None) -> AuditResult:
    model = subject.model
    checks = [verdict_on(name, evidence, subject, config) for name in CHECKS]
    scorecard = scorecard_of(subject, checks, evidence, config)
    requirements = gate.requirements(config, checks, scorecard)
    changes = compare(before, scorecard) if before else []
    if before and not config.fix:
        requirements.append(gate.no_loss(before, checks, changes))
    comparison = wording.comparison("before" if config.fix else "the baseline", changes) if changes else ""
    notes = [*evidence.notes, *model.notes, *subject.sample.notes]
    if before and not config.fix and before.data != scorecard.data:
        comparison += f" The baseline was audited on {before.data}, so a difference may lie in the data."
    return AuditResult(
        finding=wording.finding(subject, checks, evidence.accuracy, comparison),
        notes=list(dict.fromkeys(notes)),
        fingerprints={"model": model.fingerprint(), "data": subject.sample.fingerprint()},
        seconds=evidence.seconds,
        device=device_name(choose_device(config.device)),
        config=config,
        model=model.name,
        data=subject.found.name,
        about_accuracy=wording.about_accuracy(evidence, subject),
        checks=checks,
        evidence=evidence,
        scorecard=scorecard,
        requirements=requirements,
        baseline=before,
        changes=changes,
    )
