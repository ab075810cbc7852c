"""Could we prove it? Before any theft: which kinds of copy a test would catch, and with what chance."""

from pathlib import Path

from core.base.devices import choose_device, device_name, falling_back_to_cpu
from core.base.progress import SILENT, Progress
from core.base.result import timed
from core.data.options import AS_FOUND, AS_THE_FIRST, DataOptions, SourceOptions
from core.data.sources import Source as DataSource
from core.models.options import AS_SAVED, ModelOptions
from core.ownership import wording
from core.ownership.config import ForecastConfig, OwnershipConfig, SplitConfig
from core.ownership.inputs import SealSource, holds_both_sets, open_sets
from core.ownership.pool import pool_sets
from core.ownership.preparation import first_checks, prepare
from core.ownership.prospects import Setting, prospects
from core.ownership.result import UNSEALED, ForecastResult
from core.ownership.seal import split_data
from core.ownership.suspects import Source, open_suspects
from core.runs.spread import LOCAL, Spread


@falling_back_to_cpu
def forecast_ownership(
    victim: Source | None,
    private: DataSource,
    public: "DataSource | None" = None,
    config: ForecastConfig = ForecastConfig(),
    progress: Progress = SILENT,
    *,
    data_options: DataOptions = AS_FOUND,
    model_options: ModelOptions = AS_SAVED,
    output: str | Path | None = None,
    spread: Spread = LOCAL,
    public_options: SourceOptions = AS_THE_FIRST,
    seal: SealSource = None,
) -> ForecastResult:
    """For each of the six thefts, the chance that `infer_ownership` would call such a copy of `victim` used.

    Without a `victim`, a stand-in is trained on the private set. `private` may be a whole split, or a source with
    train and test parts. If it is one plain set and there is no `public`, nobody knows what the victim was trained
    on: the forecast is then for a stand-in that is trained on a random half. No file is written.
    """
    model_options.require_among([victim])
    seconds: dict[str, float] = {}
    device, testing = choose_device(config.device), OwnershipConfig(**config.model_dump(exclude={"thief_examples"}))
    progress(0, "Reading the data and the model")
    with timed(seconds, "load"):
        is_split = public is not None or holds_both_sets(private, data_options)
        if is_split:
            (private, public), status = open_sets(private, public, seal, data_options, public_options)
        else:
            private, public, _, _ = split_data(private, SplitConfig(seed=config.seed), data_options=data_options)
            status, victim = UNSEALED, None
        pool = pool_sets(private, public, testing)
        checks = first_checks(pool, status) if is_split else []
        asked = [] if victim is None or wording.refusal(checks) else [victim]
        owner = next(iter(open_suspects(asked, pool, model_options, device)), None)
    with timed(seconds, "prepare"):
        stage = progress.part(0.02, 0.95)
        prepared = prepare(pool, checks, status, testing, stage, spread, with_stand_ins=owner is None)
    checks, strength, found = prepared.checks if is_split else [], None, []
    with timed(seconds, "forecast"):
        if prepared.calibration and not wording.refusal(checks):
            evidence = prepared.calibration.examine(owner) if owner else prepared.stand_ins[1].evidence["calibrated"]
            strength = evidence.strength(config.alpha)
            setting = Setting.of(private, public, config.thief_examples, evidence.labels_only)
            found = prospects(strength, setting, config.alpha)
    warning = owner.warning if owner else ""
    opening = owner.model.opening if owner and owner.model else ""
    found = [] if warning else found
    finding = warning or wording.forecast_finding(found, checks, status, by_stand_in=victim is None)
    notes = [*([status.statement] if is_split else [wording.ONE_SET]), *pool.data.notes, *prepared.notes]
    return ForecastResult(
        finding=f"{opening} {finding}".strip(),
        notes=[*notes, *(owner.notes if owner else []), wording.forecast_terms(config.thief_examples, len(private))],
        fingerprints={"private": private.fingerprint(), "public": public.fingerprint()},
        seconds=seconds,
        device=device_name(device),
        config=config,
        reading=private.reading,
        basis="stand-in" if victim is None else "your model",
        strength=strength,
        prospects=found,
        checks=checks,
        seal=status,
    )
