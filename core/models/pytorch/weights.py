"""Finding a network's weights in a checkpoint, however they are nested or prefixed."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from torch import Tensor, nn

Weights = dict[str, Tensor]

_WRAPPERS = re.compile(r"(?<![^.])(module|_orig_mod)\.")
_MOST_CONTAINERS = 100_000
_MOST_SETTINGS = 50
"""Round limits on the search of a checkpoint."""
_SETTINGS = ("args", "hyper_parameters", "hparams", "config", "cfg", "meta", "dataset_meta", "pretrained_cfg", "model")


def containers(content: Any) -> Iterator[tuple[str, Any]]:
    """Each dict, list and module in `content` with the key that it is under, outermost first.

    An optimiser's state is left out.
    """
    queue, seen = deque([("", content)]), {id(content)}
    while queue and len(seen) < _MOST_CONTAINERS:
        label, value = queue.popleft()
        yield label, value
        listed = ((label, item) for item in value) if isinstance(value, list | tuple) else ()
        for key, item in value.items() if isinstance(value, dict) else listed:
            name = key if isinstance(key, str) else label
            if isinstance(item, dict | list | tuple | nn.Module) and id(item) not in seen and "optim" not in name:
                seen.add(id(item))
                queue.append((name, item))


def weight_sets(content: Any, as_tensor: Callable[[Any], Tensor | None]) -> dict[str, Weights]:
    """The dicts of tensors, by the key that they are under. Averaged copies come after the trained weights."""
    found: dict[str, Weights] = {}
    for label, value in containers(content):
        if isinstance(value, dict):
            tensors = {_plain(key): as_tensor(item) for key, item in value.items() if isinstance(key, str)}
            weights = {key: tensor for key, tensor in tensors.items() if tensor is not None}
            if any(tensor.ndim > 1 for tensor in weights.values()):
                found[label if label not in found else f"{label} {len(found) + 1}"] = weights
    return dict(sorted(found.items(), key=lambda entry: "ema" in entry[0].lower()))


def settings_in(content: Any, as_tensor: Callable[[Any], Tensor | None]) -> dict[str, Any]:
    """The entries of a checkpoint, of the training settings in it and of a whole module. The outermost count."""
    found: dict[str, Any] = {}
    queue = deque([content])
    for _ in range(_MOST_SETTINGS):
        if not queue:
            break
        for key, value in _entries(queue.popleft()).items():
            if key in _SETTINGS:
                queue.append(value)
            if isinstance(key, str) and found.get(key) is None:
                tensor = as_tensor(value) if key.endswith(("mean", "std")) and "." not in key else None
                found[key] = value if tensor is None else tensor.flatten()[:_MOST_CONTAINERS].tolist()
    return found


def _entries(value: Any) -> dict:
    """A stub keeps the attributes of a Namespace or a module as its state."""
    if isinstance(state := getattr(value, "state", None), dict) and state:
        return state
    return value if isinstance(value, dict) else getattr(value, "__dict__", {})


def _plain(key: str) -> str:
    """Without what DataParallel and torch.compile add."""
    return _WRAPPERS.sub("", key)


def needed_keys(network: nn.Module) -> dict[str, str]:
    """Plain key -> the network's own. Batch counts play no part in predictions, and old files lack them."""
    return {_plain(key): key for key in network.state_dict() if not key.endswith("num_batches_tracked")}


def copies(weights: Weights, keys: dict[str, str], unused: str = r"$^") -> dict[str, Weights]:
    """By prefix, each group of weights that has exactly these keys. Empty if other layers would be left over."""
    kept = {k: v for k, v in weights.items() if not k.endswith("num_batches_tracked") and not re.search(unused, k)}
    first = next(iter(keys), "")
    prefixes = [key.removesuffix(first) for key in kept if key == first or key.endswith(f".{first}")]
    found = {
        prefix: {own: kept[prefix + key] for key, own in keys.items()}
        for prefix in prefixes
        if _has(kept, prefix, keys)
    }
    used = {prefix + key for prefix in found for key in keys}
    # A loss's class weights or a metric's counts may lie beside the network, but no layer's weights.
    left_over = any(
        key.endswith(("weight", "bias")) and not re.search("loss|criterion", key) for key in kept.keys() - used
    )
    return {} if left_over else found


def _has(weights: Weights, prefix: str, keys: dict[str, str]) -> bool:
    return all(prefix + key in weights for key in keys)


def misfit(weights: Weights, network: nn.Module) -> str:
    """The first difference in shape, or "" if there is none."""
    own = network.state_dict()
    for key, tensor in weights.items():
        if tensor.shape != own[key].shape:
            return f"{key} is {list(tensor.shape)} in the file and {list(own[key].shape)} in the network"
    return ""
