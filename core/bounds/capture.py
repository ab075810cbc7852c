"""A model's graph, recorded from the operations of one real forward pass, whatever format the model came in."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

# This is where PyTorch's manual ("Extending PyTorch") says to import it from. Nothing else sees inside TorchScript.
from torch.utils._python_dispatch import TorchDispatchMode

from core.base.errors import is_out_of_memory
from core.bounds.graph import Graph, Node, NoProof, Unknown, evaluate, leading_to
from core.bounds.memory import CONSTANT, Memory
from core.bounds.nonlinear import Curve
from core.bounds.operations import DESCRIPTIONS, MOVES, RULES, Call, Unsupported, refusal
from core.models.classifier import Classifier

_BRANCHES = "The model's steps depend on the values of its input, so one proof cannot cover them all."
_PRECISE = (torch.float32, torch.float64)
_SHAPE_ONLY = frozenset(
    {f"{fill}_like" for fill in ("zeros", "ones", "empty", "full")}
    | {f"new_{fill}" for fill in ("zeros", "ones", "empty", "full", "empty_strided")}
)
_VIEWS = frozenset(
    {"_unsafe_view", "unsafe_split", "squeeze_", "unsqueeze_", "transpose_", "t_", "as_strided_", "detach_"}
)
"""Views that PyTorch does not mark as such."""


def _tensors(value: Any) -> list[Tensor]:
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in _tensors(item)]
    return [value] if isinstance(value, Tensor) else []


class _Recorder(TorchDispatchMode):
    def __init__(self, memory: Memory) -> None:
        super().__init__()
        self.memory = memory
        self.refused = ""
        """Kept here, since TorchScript and the model's own code can swallow or rewrap an exception."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """PyTorch would otherwise import its compiler, which takes longer than most proofs."""
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        try:
            return self._record(func, args, kwargs or {})
        except NoProof as error:
            self.refused = self.refused or str(error)
            raise

    def _record(self, func: Any, args: tuple, kwargs: dict) -> Any:
        memory, name = self.memory, func.overloadpacket.__name__
        # A proof is about numbers, so an imputer's test for gaps has a fixed answer.
        if func.is_view or name in _VIEWS or name in _SHAPE_ONLY or name == "isnan":
            return func(*args, **kwargs)
        varying = [tensor for tensor in _tensors([args, list(kwargs.values())]) if memory.varies(tensor)]
        random = torch.Tag.nondeterministic_seeded in func.tags and "attention" not in name
        if random:
            raise NoProof("The model draws random numbers, so it has no fixed answer to prove.")
        if not varying:
            return func(*args, **kwargs)
        if torch.Tag.dynamic_output_shape in func.tags and (name != "index" or any(map(memory.varies, args[1]))):
            raise NoProof(_BRANCHES)
        # The rules read their arguments, so what is done in place is done on a copy first.
        in_place = name.endswith("_")
        result = func(args[0].clone(), *args[1:], **kwargs) if in_place else func(*args, **kwargs)
        outputs = _tensors(result)
        if not outputs:
            raise NoProof(_BRANCHES)
        neurons, reason = None, refusal(f"a by-product of the operation “{name.strip('_')}”")
        try:
            neurons = self._translate(func, name.removesuffix("_"), args, kwargs, outputs[0])
        except Unsupported as error:
            reason = refusal(str(error))
        if in_place:
            result = func(*args, **kwargs)
            outputs = _tensors(result)
        for place, output in enumerate(outputs):
            if place or neurons is None:
                # The step that came first gives the reason, so this one names what it read.
                inputs = tuple(memory.node_of(tensor) for tensor in varying if not place)
                memory.write(
                    output, memory.neurons(memory.add(Node(Unknown(name, reason), inputs, tuple(output.shape))))
                )
            else:
                memory.write(output, neurons.clone())
        return result

    def _translate(self, func: Any, name: str, args: tuple, kwargs: dict, output: Tensor) -> Tensor:
        """The neuron numbers of the operation's first result."""
        memory = self.memory
        if name in ("_to_copy", "copy") and output.dtype not in _PRECISE:
            raise Unsupported("rounding to whole numbers or to half precision")
        if name in ("_to_copy", "copy"):
            return memory.read(args[name == "copy"]).expand(output.shape)
        if name in ("fill", "zero") and not any(map(memory.varies, args[1:])):
            return torch.full(output.shape, CONSTANT, device=memory.device)
        if "out" in kwargs or func.namespace != "aten" or (name not in MOVES and name not in RULES):
            raise Unsupported(
                DESCRIPTIONS.get(name, "attention" if "attention" in name else f"the operation “{name.strip('_')}”")
            )
        if output.dtype not in (*_PRECISE, torch.bool):
            raise Unsupported("rounding to whole numbers or to half precision")
        if name in MOVES:
            if any(map(memory.varies, _tensors(args[1:]))):
                raise Unsupported("positions that depend on its input")
            sources = [memory.read(tensor).double() for tensor in _tensors(args[0])]
            return func(sources[0] if isinstance(args[0], Tensor) else sources, *args[1:], **kwargs).long()
        pure, rest = getattr(torch.ops.aten, name), args[1:]
        call = Call(memory, lambda x: pure(x, *rest, **kwargs), tuple(output.shape))
        return RULES[name](call, *args, **kwargs)


class _Exits(TorchFunctionMode):
    """Notices values leaving PyTorch, which the recorder cannot see."""

    def __init__(self, recorder: _Recorder) -> None:
        super().__init__()
        self.recorder = recorder
        self.left: list[Tensor] = []

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if getattr(func, "__name__", "") in ("tolist", "numpy", "__array__", "__dlpack__"):
            # Asking for the sum as a number makes the recorder refuse, if the tensor depends on the input.
            args[0].sum().item()
        return func(*args, **(kwargs or {}))


def capture(model: Classifier) -> Graph:
    """The model's graph, up to the last values that rank the classes as its logits do. Raises NoProof."""
    if not model.has_gradients:
        raise NoProof("The model runs in onnxruntime, whose steps a proof cannot follow.")
    probes = _probes(model)
    try:
        # Gradients stay on because some operations otherwise take shortcuts that the recorder does not see.
        with torch.inference_mode(False), torch.enable_grad(), torch.jit.optimized_execution(False):
            x = probes[:1].clone().requires_grad_().clone()
            recorder = _Recorder(Memory(x))
            try:
                with _Exits(recorder), recorder:
                    logits = model(x).detach()
            finally:
                if recorder.refused:
                    raise NoProof(recorder.refused)
    except NoProof:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise NoProof("The model is too large for a proof in this machine's memory.") from error
        raise NoProof("The model's steps could not be recorded, so there is nothing to build a proof on.") from error
    memory = recorder.memory
    if not memory.varies(logits):
        raise NoProof("The model's output could not be traced back to its input.")
    output, ending = _before_ending(memory.nodes, memory.node_of(logits))
    graph = leading_to(memory.nodes, output)
    _check(graph, ending, model, probes)
    return graph


def _probes(model: Classifier) -> Tensor:
    """Three inputs within the model's bounds, of the size that its preprocessing expects."""
    generator = torch.Generator().manual_seed(0)
    noise = torch.rand(3, *model.input_shape, generator=generator).to(model.mean.device)
    if not model.takes_images:
        noise = model.mean + model.std * (4 * noise - 2)
    return noise.clamp(*model.bounds)


def _before_ending(nodes: list[Node], output: int) -> tuple[int, list[Callable[[Tensor], Tensor]]]:
    """Leave off a final softmax or logarithm, which change no ranking. Returns what was left off too, in order."""
    steps = {"log": torch.log, "softmax": lambda x: x.softmax(0), "log_softmax": lambda x: x.log_softmax(0)}
    ending: list[Callable[[Tensor], Tensor]] = []
    while True:
        layer = nodes[output].layer
        if isinstance(layer, Unknown) and layer.name in steps:
            ending.insert(0, steps[layer.name])
        elif isinstance(layer, Curve) and layer.name == "floor" and ending[:1] == [torch.log]:
            before = nodes[nodes[output].inputs[0]].layer
            if not (isinstance(before, Unknown) and before.name == "softmax"):
                # Other values could all fall to the floor and tie there, so it stays in the graph.
                return output, ending
            ending.insert(0, layer.function)
        elif ending[:1] == [torch.log]:
            raise NoProof(refusal("the logarithm of values that could be negative"))
        else:
            return output, ending
        output = nodes[output].inputs[0]


def _check(graph: Graph, ending: list[Callable[[Tensor], Tensor]], model: Classifier, probes: Tensor) -> None:
    """The graph must give the model's logits, on other inputs and at another batch size than were recorded."""
    for probe, expected in zip(probes, model.logits(probes.clone()), strict=True):
        values = evaluate(graph, probe)[-1]
        tolerance = 1e-5 + 1e-4 * float(values.abs().max() + expected.abs().max())
        for step in ending:
            values = step(values)
        if not bool(((values - expected).abs() <= tolerance).all()):
            raise NoProof("The model's recorded steps do not reproduce its output, so a proof could be wrong.")
