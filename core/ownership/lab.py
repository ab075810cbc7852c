"""The theft lab: build stolen and independent models, whose truth is known, and put them to the test."""

from pathlib import Path

import numpy as np
import torch

from core.base.devices import choose_device, device_name, falling_back_to_cpu
from core.base.errors import InputError
from core.base.progress import SILENT, Progress
from core.base.result import timed
from core.base.seeds import derive
from core.data.dataset import Dataset
from core.data.identity import content_hashes, copies_in, related
from core.data.options import AS_FOUND, AS_THE_FIRST, DataOptions, SourceOptions
from core.data.reading import UNSETTLED, Reading
from core.data.sources import Source
from core.data.splits import assign_folds
from core.data.together import Input
from core.models.load import ModelSource
from core.models.native import save_native
from core.models.onnx.export import export_onnx
from core.models.options import AS_SAVED, ModelOptions
from core.ownership import photo_network, thefts, wording
from core.ownership.api import judge_suspects
from core.ownership.config import FEWEST_EXAMPLES, ForecastConfig, LabConfig, OwnershipConfig
from core.ownership.forecast import forecast_ownership
from core.ownership.inputs import SealSource, open_sets
from core.ownership.labels import class_names_of, labels_of
from core.ownership.pool import pool_sets
from core.ownership.result import LabModel, LabResult, OwnershipResult
from core.ownership.suspects import matched, paired
from core.ownership.thefts import FINE_TUNED, THEFTS, Built, LabData, Labelled
from core.runs.spread import LOCAL, Spread
from core.training.fine_tuning import tunable_weights

MOST_VALUES = 2**28
"""In the three sets together: 1 GB as float32."""


@falling_back_to_cpu
def run_theft_lab(
    private: Source,
    public: "Source | None" = None,
    other: "Source | None" = None,
    config: LabConfig = LabConfig(),
    progress: Progress = SILENT,
    *,
    data_options: DataOptions = AS_FOUND,
    model_options: ModelOptions = AS_SAVED,
    output: str | Path | None = None,
    spread: Spread = LOCAL,
    public_options: SourceOptions = AS_THE_FIRST,
    other_options: SourceOptions = AS_THE_FIRST,
    victim: ModelSource | None = None,
    seal: SealSource = None,
) -> LabResult:
    """Steal `victim`, or a new model trained on `private`, in six ways, and train honest models on `other`.

    `other` is labelled data of the same kind, such as a thief or a rival might collect. Without it, a random half of
    the public set serves, and is left out of the test. Models are saved in `output`.
    """
    seconds: dict[str, float] = {}
    device = choose_device(config.device)
    testing = OwnershipConfig(seed=config.seed, device=config.device, compare=config.compare)
    progress(0, "Reading the data")
    further = [] if other is None else [Input(other, data_options.overridden(other_options), "train")]
    (private, public, *more), status = open_sets(private, public, seal, data_options, public_options, further)
    public, other = (public, _unshared(more[0], private, public)) if more else _halved(public, config.seed)
    pool = pool_sets(private, public, testing)
    sets = [private, public, other]
    classes, given = class_names_of(other, pool.data), None
    if victim is not None:
        model = paired(victim, pool, model_options).to(device)
        sets, classes, given = [matched(model, data) for data in sets], model.class_names, Built(model, None)
    if sum(data.x.size for data in sets) > MOST_VALUES:
        raise InputError(
            "The lab holds its data in memory and takes 268 million values. Use fewer or smaller examples."
        )
    own, unseen, rest = (Labelled(data.tensor(device), torch.tensor(data.y, device=device)) for data in sets)
    pretrained, _ = photo_network.network_for(tuple(own.x.shape[1:]), progress.part(0, 0.01))
    share = 0.4 if config.compare else 0.75
    with timed(seconds, "train"):
        built = build_models(LabData(own, rest, classes, config, pretrained), given, progress.part(0.01, share))
    suspects = {name: model for name, (model, _) in built.items() if name != "victim"}
    made = {name: built[name] for name in suspects} if given else built
    unsaved = [] if output is None else save_models(made, Path(output), private.reading)
    stage = progress.part(share, 1)
    test = judge_suspects(suspects, (private, public), status, testing, stage, spread, victim=built["victim"].model)
    # Once the plainer thefts are caught, Holm's correction holds the last one to this level.
    level = testing.alpha / (config.independents + 1)
    terms = ForecastConfig(seed=config.seed, device=config.device, alpha=level, thief_examples=len(other))
    forecast = forecast_ownership(built["victim"].model, private, public, terms, spread=spread)
    models = describe_models(built, own, unseen, {one.name: one.chance for one in forecast.prospects})
    untuned = (
        [] if FINE_TUNED in built else ["The victim has no weights that can be trained, so it was not fine-tuned."]
    )
    return LabResult(
        finding=_finding(models, test),
        notes=list(dict.fromkeys([*test.notes, *other.notes, *untuned, *unsaved, *_poor_copies(models)])),
        fingerprints=test.fingerprints | {"other": other.fingerprint()},
        seconds=seconds | test.seconds,
        device=device_name(device),
        config=config,
        reading=private.reading,
        models=models,
        test=test,
    )


def build_models(lab: LabData, victim: Built | None, progress: Progress = SILENT) -> dict[str, Built]:
    """The victim, the six thefts and the independent models, by name."""
    count = 1 + len(THEFTS) + lab.config.independents

    def stage(index: int, name: str) -> tuple[int, Progress]:
        return derive(lab.config.seed, 10, index), progress.part(index / count, (index + 1) / count, f"Training {name}")

    built = {"victim": victim or thefts.train_on(lab, "main", lab.private, *stage(0, "the victim"))}
    stolen = built["victim"].model
    can_learn = stolen.has_gradients and bool(tunable_weights(stolen))
    for index, (name, theft) in enumerate(THEFTS.items(), 1):
        if name != FINE_TUNED or can_learn:
            built[name] = theft.build(lab, built["victim"], *stage(index, name))
    for number in range(1, lab.config.independents + 1):
        seed, part = stage(len(THEFTS) + number, "an independent model")
        built[f"independent-{number}"] = thefts.independent(lab, number, seed, part)
    return built


def save_models(built: dict[str, Built], folder: Path, reading: Reading = UNSETTLED) -> list[str]:
    """Returns a note on any that has no file."""
    notes = []
    for name, (model, plan) in built.items():
        model = model.replace(reading=reading)
        if plan is not None:
            save_native(model, plan, folder / f"{name}.safetensors")
            continue
        try:
            export_onnx(model, folder / f"{name}.onnx")
        except RuntimeError:
            notes.append(f"{name} has no file, because its network cannot be written as ONNX.")
    return notes


def describe_models(
    built: dict[str, Built], private: Labelled, public: Labelled, chances: dict[str, float]
) -> list[LabModel]:
    victims = built["victim"].model.logits(public.x).argmax(1)
    described = []
    for name, (model, _) in built.items():
        on_private, on_public = (model.logits(data.x).argmax(1) for data in (private, public))
        honest = "Trained on the private data" if name == "victim" else "Trained on other data, without the victim"
        described.append(
            LabModel(
                name=name,
                role="victim" if name == "victim" else "stolen" if name in THEFTS else "independent",
                recipe=THEFTS[name].description if name in THEFTS else honest,
                private_accuracy=(on_private == private.y).float().mean().item(),
                public_accuracy=(on_public == public.y).float().mean().item(),
                agreement=(on_public == victims).float().mean().item(),
                forecast=chances.get(name),
            )
        )
    return described


def _unshared(other: Dataset, private: Dataset, public: Dataset) -> Dataset:
    """A model that trained on some of the private examples would not be independent."""
    labels_of(other)
    kept = ~(copies_in(other, private) | copies_in(other, public))
    if kept.sum() < FEWEST_EXAMPLES:
        raise InputError(f"{other.name} must hold examples that are in neither the private nor the public set.")
    return other.take(kept)


def _halved(public: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    """What stays public, and the other data. Related examples stay together, so the sides remain a random split."""
    if len(public) < 2 * FEWEST_EXAMPLES:
        raise InputError(f"{public.name} is too small to share with the thieves. Give them data with --other.")
    order = np.argsort(content_hashes(public), kind="stable")
    public = public.take(order)
    is_kept = assign_folds(related(public), 2, derive(seed, 11)) == 0
    note = "The thieves and the independent models got a random half of the public set, which the test left out."
    return public.take(is_kept), public.take(~is_kept).noting(note)


def _poor_copies(models: list[LabModel]) -> list[str]:
    return [
        f"{model.name} agrees with the victim on only {model.agreement:.0%} of examples, so that theft largely failed."
        for model in models
        if model.role == "stolen" and model.agreement < 0.5
    ]


def _finding(models: list[LabModel], test: OwnershipResult) -> str:
    if wording.refusal(test.checks):
        return test.finding
    used = {suspect.name for suspect in test.suspects if suspect.verdict == "used"}
    stolen, honest = ({model.name for model in models if model.role == role} for role in ("stolen", "independent"))
    return (
        f"The test caught {len(used & stolen)} of the {len(stolen)} stolen models, "
        f"and accused {len(used & honest) or 'none'} of the {len(honest)} independent ones."
    )
