"""From what the user names to an experiment: the data at a size that suits the network, and that network."""

from dataclasses import dataclass, replace
from pathlib import Path

import timm

from core.augmentation.config import USES_TEACHERS, AugmentConfig
from core.augmentation.experiment import Experiment
from core.augmentation.exports import require_exportable
from core.augmentation.learners import FineTuned
from core.augmentation.preparation import locate_sets, prepare, read, without_copies
from core.augmentation.starting_points import from_timm, load_encoder, timm_name, with_new_head
from core.base.errors import InputError
from core.base.progress import Progress
from core.data.dataset import Dataset
from core.data.labels import match_classes
from core.data.names import are_numbers
from core.data.needs import Needs
from core.data.together import Input
from core.models import imagenet
from core.models.classifier import Classifier
from core.models.load import ModelSource, load_model
from core.models.native import read_header
from core.models.options import AS_SAVED, HUB_PREFIX, ModelOptions, require_no_model
from core.models.pairing import load_pair, match_data, read_for
from core.models.pretrained.encoder import Encoder
from core.models.pretrained.names import EncoderUnavailable, is_photographs
from core.models.sources import format_of, hub_name, model_file
from core.training.fine_tuning import tunable_weights
from core.training.networks import Blueprint

_IMAGENET_CLASSES = 1000


@dataclass(frozen=True)
class SetUp:
    experiment: Experiment
    own: Dataset
    separate: Dataset | None
    """The test set, if it is not a part of `own`."""
    encoder: Encoder | None = None
    notes: tuple[str, ...] = ()


def set_up(
    data: Input,
    test: Input | None,
    config: AugmentConfig,
    start: ModelSource | None,
    options: ModelOptions,
    progress: Progress,
) -> SetUp:
    data, test = locate_sets(data, test)
    if start is not None and config.network != "auto":
        raise InputError("--from and --network both choose the network. Leave out one of them.")
    if start is None:
        require_no_model(options, "Without --from, augmentation")
    own, separate = read(data, test, config.settled(has_start=False))
    if start is not None and (own.masks is None or config.task == "classification"):
        found = _fine_tuning(data, test, own, config.settled(has_start=True), start, options, progress)
        return _with_teacher(found, progress)
    config = config.settled(has_start=False)
    found = SetUp(prepare(own, separate, config), own, separate)
    if start is not None and not timm_name(start):
        raise InputError("With masks, --from takes the timm name of an encoder, and no model file.")
    is_asked_for = start is not None or config.network == "pretrained"
    if not is_asked_for and not (config.network == "auto" and is_photographs(own.shape)):
        return _with_teacher(found, progress)
    try:
        name, device = timm_name(start) or config.encoder, found.experiment.device
        pretrained = load_encoder(name, own.shape, device, progress, dense=found.experiment.segments, teaches=False)
    except EncoderUnavailable as error:
        if is_asked_for:
            raise
        small = config.model_copy(update={"network": "small", "teacher": "same-network"})
        note = f"{error} A small network was trained from scratch instead, which on photographs is far less accurate."
        return replace(set_up(data, test, small, None, options, progress), notes=(note,))
    learner = pretrained.learner(own, found.experiment.class_names)
    experiment = replace(found.experiment, learner=learner, pretrained=learner)
    return replace(found, experiment=experiment, encoder=pretrained.encoder)


def _with_teacher(found: SetUp, progress: Progress) -> SetUp:
    """With a pretrained encoder for the teacher to stand on, where one is wanted and can be had."""
    experiment, config = found.experiment, found.experiment.config
    is_wanted = config.teacher == "pretrained" and bool(
        {*USES_TEACHERS, "cutmix-long"} & set(config.arms) or config.sweep
    )
    if not is_wanted or experiment.segments or experiment.shape[0] not in (1, 3):
        return found
    try:
        teacher = load_encoder(config.encoder, experiment.shape, experiment.device, progress, dense=False, teaches=True)
    except EncoderUnavailable as error:
        return replace(found, notes=(*found.notes, f"{error} The teachers are copies of the student instead."))
    experiment = replace(experiment, pretrained=teacher.learner(found.own, experiment.class_names))
    return replace(found, experiment=experiment, encoder=teacher.encoder)


def _fine_tuning(
    data: Input,
    test: Input | None,
    seen: Dataset,
    config: AugmentConfig,
    start: ModelSource,
    options: ModelOptions,
    progress: Progress,
) -> SetUp:
    """`seen` is the data as read with no model in mind."""
    if seen.y is None:
        raise InputError(f"{seen.name} has no labels to learn or test with.")
    blueprint: Blueprint | None
    name = timm_name(start)
    if name and _is_published_for(name, seen):
        start, name = f"{HUB_PREFIX}{name}", None
    if name:
        require_no_model(options, "A timm name has its own preprocessing. With one, augmentation")
        model, blueprint = from_timm(name, seen.shape, progress)
        title, keeps_classes = f"pretrained {name}", False
    else:
        model, blueprint = load_model(start, options, data_shape=seen.shape), _blueprint_of(start, options)
        title, keeps_classes = f"your model {model.name}", _has_the_classes(model, seen)
    if not model.has_gradients:
        raise InputError(
            f"{model.name} gives no gradients, so it cannot be fine-tuned. Leave out --from to train a new one."
        )
    if not model.takes_images or not tunable_weights(model):
        raise InputError(f"{model.name} is not a neural network for images, so it cannot be fine-tuned on these.")
    if blueprint is None:
        require_exportable(model)
    if keeps_classes:
        model, own = load_pair(start, data.source, options, data.options, part=data.part, limit=data.limit)
        separate = None
        if test:
            testing = read_for(model, test.source, test.options, test.part, test.limit)
            separate = without_copies(match_data(model, testing), own)
    else:
        own, separate = read(
            data, test, config, Needs(shape=model.input_shape, crop=model.crop, masks=False, one_numbering=True)
        )
    experiment = prepare(own, separate, config)
    learner = FineTuned(title, model.to(experiment.device), blueprint, has_new_head=False)
    if not keeps_classes:
        training = replace(own, y=experiment.labels[: len(own)], class_names=experiment.class_names)
        learner = with_new_head(learner, training.take(experiment.training), progress)
    return SetUp(replace(experiment, learner=learner), own, separate, notes=model.notes if keeps_classes else ())


def _is_published_for(name: str, data: Dataset) -> bool:
    """Whether the data's classes are among ImageNet's, and timm's network of this name answers with those."""
    if not data.class_names or are_numbers(data.class_names):
        return False
    published = [names[0] for names in imagenet.spellings(_IMAGENET_CLASSES)]
    has_head = getattr(timm.get_pretrained_cfg(name), "num_classes", 0) == _IMAGENET_CLASSES
    return has_head and None not in match_classes(data.class_names, published)


def _has_the_classes(model: Classifier, data: Dataset) -> bool:
    """Whether the data's classes are the model's own, or some of them. Numbers are not taken for ImageNet's."""
    assert data.y is not None
    names = data.class_names or tuple(map(str, range(data.y.max() + 1)))
    if len(names) == len(model.class_names):
        is_named = model.has_class_names and not are_numbers(names) and not are_numbers(model.class_names)
        return not is_named or any(number is not None for number in match_classes(names, model.class_names))
    if are_numbers(names) and len(model.class_names) >= _IMAGENET_CLASSES:
        return False
    return None not in match_classes(names, model.class_names)


def _blueprint_of(start: ModelSource, options: ModelOptions) -> Blueprint | None:
    if not isinstance(start, str | Path) or options != AS_SAVED or hub_name(start):
        return None
    path = model_file(start)
    return read_header(path).blueprint if format_of(path) == "native" else None
