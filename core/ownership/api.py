"""Was that model built from my data? Check that the comparison is fair, and only then examine the suspects."""

from dataclasses import dataclass
from pathlib import Path

import torch

from core.base.devices import choose_device, device_name, falling_back_to_cpu
from core.base.errors import InputError
from core.base.progress import SILENT, Progress
from core.base.result import fingerprint, timed
from core.data.options import AS_FOUND, AS_THE_FIRST, DataOptions, SourceOptions
from core.data.sources import Source as DataSource
from core.data.together import Input
from core.models.options import AS_SAVED, ModelOptions
from core.ownership import fairness, verdicts, wording
from core.ownership.answers import write_queries
from core.ownership.calibrated import Calibration
from core.ownership.config import METHOD_NAMES, QUERIES_NAME, Method, OwnershipConfig
from core.ownership.inputs import SealSource, find_seal, read_sets
from core.ownership.learners import confidence
from core.ownership.paper import PaperTest, obstacle
from core.ownership.pool import Pool, pool_sets
from core.ownership.references import reference_margins
from core.ownership.result import Check, Judgement, OwnershipResult
from core.ownership.suspects import Source, Sources, Suspect, listed, open_suspects
from core.runs.spread import LOCAL, Spread


@dataclass(frozen=True)
class Preparation:
    """All that is settled before any suspect is asked anything."""

    checks: list[Check]
    calibration: Calibration | None
    """None if the sets share too much to go any further."""
    stand_ins: list[Judgement]


@falling_back_to_cpu
def infer_ownership(
    suspects: Sources,
    private: DataSource,
    public: DataSource,
    config: OwnershipConfig = OwnershipConfig(),
    progress: Progress = SILENT,
    *,
    data_options: DataOptions = AS_FOUND,
    model_options: ModelOptions = AS_SAVED,
    output: str | Path | None = None,
    spread: Spread = LOCAL,
    public_options: SourceOptions = AS_THE_FIRST,
    victim: Source | None = None,
    controls: Sources = (),
    seal: SealSource = None,
    export_queries: bool = False,
) -> OwnershipResult:
    """A verdict on each suspect: `used`, `inconclusive`, or `withheld` if the two sets can be told apart.

    `suspects` is one, a list, or a dict by name. Each is a model, a model file, a table of answers, or a function
    from a float32 array of examples, with images as (n, C, H, W) in [0, 1], to labels, probabilities or logits.
    `controls` are models known to be independent: if one looks guilty, all verdicts are withheld.
    `seal` is a Seal or its file; by default, any seal.json beside the private data.
    `export_queries` writes queries.zip into the folder `output`, for a suspect that somebody else must ask.
    """
    if export_queries and output is None:
        raise InputError("To export the queries, name a folder for them: output=...")
    model_options.require_among([*listed(suspects), *listed(controls), victim])
    seconds: dict[str, float] = {}
    device = choose_device(config.device)
    progress(0, "Reading the data and the models")
    with timed(seconds, "load"):
        inputs = [Input(private, data_options, "train"), Input(public, data_options.overridden(public_options), "test")]
        (private, public), status = read_sets(inputs, find_seal(seal, private))
        pool = pool_sets(private, public, config)
        overlapping = not fairness.check_duplicates(pool).passed
        accused, honest, owners = (
            open_suspects(sources, None if overlapping else pool, model_options, device)
            for sources in (suspects, controls, () if victim is None else [victim])
        )
    if not accused and not export_queries:
        raise InputError("Name at least one suspect.")
    own = owners[0] if owners else None
    skipped = [] if overlapping else _skipped_methods(accused + honest, own, config)
    share = 0.9 if config.methods == ["calibrated"] else 0.3
    with timed(seconds, "prepare"):
        prepared = prepare(pool, config, progress.part(0.02, share, "Finding the hardest examples"), spread)
    checks = list(prepared.checks)
    with timed(seconds, "test"):
        examiner = _Examiner(prepared.calibration, own, config, progress.part(share, 1), len(accused + honest))
        cleared = verdicts.judge(examiner.examine(honest, checks), "honest control", config)
        if p_values := [control.evidence[config.method].p_value for control in cleared if control.evidence]:
            checks.append(fairness.check_controls(min(p_values), config.alpha))
        judged = verdicts.judge(examiner.examine(accused, checks), "suspect", config)
    if export_queries and output is not None and prepared.calibration and not wording.refusal(checks):
        write_queries(pool, prepared.calibration.queries(), Path(output) / QUERIES_NAME)
    return OwnershipResult(
        finding=" ".join([*_warnings(accused), wording.finding(judged, checks, status)]),
        notes=list(dict.fromkeys([status.statement, *skipped, *_notes(pool, accused, prepared)])),
        fingerprints={"private": private.fingerprint(), "public": public.fingerprint()} | _fingerprints(accused),
        seconds=seconds,
        device=device_name(device),
        config=config,
        reading=private.reading,
        suspects=judged,
        controls=cleared + prepared.stand_ins,
        checks=checks,
        seal=status,
        class_names=list(pool.class_names),
        columns=list(pool.data.columns),
    )


def prepare(pool: Pool, config: OwnershipConfig, progress: Progress, spread: Spread) -> Preparation:
    checks = [fairness.check_duplicates(pool)]
    if not checks[0].passed:
        return Preparation(checks, None, [])
    margins = reference_margins(pool, config, progress.part(0, 0.85), spread)
    calibration = Calibration(pool, confidence(torch.from_numpy(margins)).mean(0).numpy(), config)
    honest, trained = calibration.examine_stand_ins(progress.part(0.85, 1, "Checking that the sets are alike"), spread)
    checks += [*fairness.check_likeness(pool, margins), fairness.check_stand_in(honest.p_value)]
    calibrated = config.model_copy(update={"method": "calibrated"})
    stand_ins = [
        *verdicts.judge({"Honest stand-in": {"calibrated": honest}}, "honest control", calibrated),
        *verdicts.judge({"Guilty stand-in": {"calibrated": trained}}, "trained control", calibrated),
    ]
    return Preparation(checks, calibration, stand_ins)


class _Examiner:
    """Runs each method on each model, building the paper's tests only once they are needed."""

    def __init__(
        self,
        calibration: Calibration | None,
        victim: Suspect | None,
        config: OwnershipConfig,
        progress: Progress,
        models: int,
    ) -> None:
        self.calibration, self.victim, self.config = calibration, victim, config
        self.tests: dict[Method, PaperTest] = {}
        stages = (models + 1) * len(config.methods)
        self.stages = (progress.part(stage / stages, (stage + 1) / stages) for stage in range(stages))

    def examine(self, models: list[Suspect], checks: list[Check]) -> dict[str, verdicts.Findings]:
        """Nothing is asked, and so no query is spent, once a check has failed."""
        found: dict[str, verdicts.Findings] = {model.name: {} for model in models}
        if self.calibration is None or wording.refusal(checks):
            return found
        for method in self.config.methods:
            for model in (model for model in models if not obstacle(method, model, self.victim, self.config)):
                test = None if method == "calibrated" else self._paper_test(method, self.calibration.pool)
                stage = next(self.stages).part(0, 1, f"{METHOD_NAMES[method]}: {model.name}")
                stage(0)
                found[model.name][method] = test.examine(model, stage) if test else self.calibration.examine(model)
        return found

    def _paper_test(self, method: Method, pool: Pool) -> PaperTest:
        if method not in self.tests:
            assert self.victim is not None
            stage = next(self.stages).part(0, 1, f"{METHOD_NAMES[method]}: learning from the victim")
            self.tests[method] = PaperTest(method, pool, self.victim, self.config, stage)
        return self.tests[method]


def _skipped_methods(models: list[Suspect], victim: Suspect | None, config: OwnershipConfig) -> list[str]:
    """Why any method that runs only for comparison must pass a model by. For the deciding method, that is an error."""
    for model in models:
        if reason := obstacle(config.method, model, victim, config):
            raise InputError(reason)
    return [
        reason
        for method in config.methods[1:]
        for model in models
        if (reason := obstacle(method, model, victim, config))
    ]


def _warnings(suspects: list[Suspect]) -> list[str]:
    """Of models that were asked, and that score near chance."""
    return [f"“{one.name}”: {one.model.opening}" for one in suspects if one.queries and one.model and one.model.opening]


def _notes(pool: Pool, suspects: list[Suspect], prepared: Preparation) -> list[str]:
    notes = [*pool.data.notes, *(f"{one.name}: {note}" for one in suspects if one.model for note in one.model.notes)]
    if prepared.stand_ins and prepared.stand_ins[1].verdict != "used":
        notes.append(
            "Even a small model trained directly on the private set went undetected, so “inconclusive” says little "
            "here. More examples, or harder ones, would give the test more power."
        )
    return notes


def _fingerprints(suspects: list[Suspect]) -> dict[str, str]:
    models = {f"suspect {one.name}": one.model.fingerprint() for one in suspects if one.model}
    return models | {f"suspect {one.name}": fingerprint(*one.answers) for one in suspects if one.answers}
