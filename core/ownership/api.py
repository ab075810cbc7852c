"""Was that model built from my data? Check that the comparison is fair, and only then examine the suspects."""

from pathlib import Path

from core.base.devices import choose_device, device_name, falling_back_to_cpu
from core.base.errors import InputError
from core.base.progress import SILENT, Progress
from core.base.result import fingerprint, timed
from core.data.dataset import Dataset
from core.data.options import AS_FOUND, AS_THE_FIRST, DataOptions, SourceOptions
from core.data.sources import Source as DataSource
from core.models.options import AS_SAVED, ModelOptions
from core.ownership import fairness, verdicts, wording
from core.ownership.answers import write_queries
from core.ownership.calibrated import Calibration
from core.ownership.config import METHOD_NAMES, QUERIES_NAME, Method, OwnershipConfig
from core.ownership.inputs import SealSource, open_sets
from core.ownership.paper import PaperTest, obstacle
from core.ownership.pool import Pool, pool_sets
from core.ownership.preparation import Preparation, first_checks, prepare
from core.ownership.result import Check, OwnershipResult, SealStatus
from core.ownership.suspects import Source, Sources, Suspect, listed, open_suspects
from core.runs.spread import LOCAL, Spread


@falling_back_to_cpu
def infer_ownership(
    suspects: Sources,
    private: DataSource,
    public: "DataSource | None" = None,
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
    `private` may be a whole split, as a zip or a folder, which then stands for `public` and `seal` too.
    `controls` are models known to be independent: if one looks guilty and there is no seal, verdicts are withheld.
    `seal` is a Seal or its file; by default, any seal.json beside the private data.
    `export_queries` writes queries.zip into the folder `output`, for a suspect that somebody else must ask.
    """
    if export_queries and output is None:
        raise InputError("To export the queries, name a folder for them: output=...")
    model_options.require_among([*listed(suspects), *listed(controls), victim])
    if not listed(suspects) and not export_queries:
        raise InputError("Name at least one suspect.")
    seconds: dict[str, float] = {}
    progress(0, "Reading the data and the models")
    with timed(seconds, "read"):
        (private, public), status = open_sets(private, public, seal, data_options, public_options)
    result = judge_suspects(
        suspects,
        (private, public),
        status,
        config,
        progress,
        spread,
        model_options=model_options,
        victim=victim,
        controls=controls,
        queries_to=Path(output) / QUERIES_NAME if export_queries and output is not None else None,
    )
    return result.model_copy(update={"seconds": result.seconds | {"load": result.seconds["load"] + seconds["read"]}})


def judge_suspects(
    suspects: Sources,
    sets: tuple[Dataset, Dataset],
    seal: SealStatus,
    config: OwnershipConfig,
    progress: Progress,
    spread: Spread,
    *,
    model_options: ModelOptions = AS_SAVED,
    victim: Source | None = None,
    controls: Sources = (),
    queries_to: Path | None = None,
) -> OwnershipResult:
    """`infer_ownership`, once the private and the public set have been read together and held against their seal."""
    seconds: dict[str, float] = {}
    device, (private, public) = choose_device(config.device), sets
    with timed(seconds, "load"):
        pool = pool_sets(private, public, config)
        checks = first_checks(pool, seal)
        is_unfair = bool(wording.refusal(checks))
        accused, honest, owners = (
            open_suspects(sources, None if is_unfair else pool, model_options, device)
            for sources in (suspects, controls, () if victim is None else [victim])
        )
    own = owners[0] if owners else None
    skipped = [] if is_unfair else _skipped_methods(accused + honest, own, config)
    share = 0.9 if config.methods == ["calibrated"] else 0.3
    with timed(seconds, "prepare"):
        prepared = prepare(pool, checks, seal, config, progress.part(0.02, share), spread)
    checks = list(prepared.checks)
    with timed(seconds, "test"):
        examiner = _Examiner(prepared.calibration, own, config, progress.part(share, 1), len(accused + honest))
        cleared = verdicts.judge(examiner.examine(honest, checks), "honest control", config)
        if p_values := [control.evidence[config.method].p_value for control in cleared if control.evidence]:
            checks += fairness.under_seal([fairness.check_controls(min(p_values), config.alpha)], seal)
        found = examiner.examine(accused, checks)
        judged = verdicts.judge(found, "suspect", config, {one.name: one.warning for one in accused})
    if queries_to and prepared.calibration and not wording.refusal(checks):
        write_queries(pool, prepared.calibration.queries(), queries_to)
    notes = [seal.statement, *wording.waivers(checks), *skipped, *_notes(pool, accused, prepared)]
    return OwnershipResult(
        finding=" ".join([*_warnings(accused), wording.finding(judged, checks, seal)]),
        notes=list(dict.fromkeys(notes)),
        fingerprints={"private": private.fingerprint(), "public": public.fingerprint()} | _fingerprints(accused),
        seconds=seconds,
        device=device_name(device),
        config=config,
        reading=private.reading,
        suspects=judged,
        controls=cleared + prepared.stand_ins,
        checks=checks,
        seal=seal,
        class_names=list(pool.class_names),
        columns=list(pool.data.columns),
    )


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
    notes = [*pool.data.notes, *prepared.notes, *(f"{one.name}: {note}" for one in suspects for note in one.notes)]
    if prepared.stand_ins and prepared.stand_ins[1].verdict != "used":
        notes.append(wording.UNDETECTED)
    return notes


def _fingerprints(suspects: list[Suspect]) -> dict[str, str]:
    models = {f"suspect {one.name}": one.model.fingerprint() for one in suspects if one.model}
    return models | {f"suspect {one.name}": fingerprint(*one.answers[:2]) for one in suspects if one.answers}
