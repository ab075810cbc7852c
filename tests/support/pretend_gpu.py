"""Real CPU tensors that claim to be on cuda:0, and keep CUDA's rules.

It refuses what a GPU refuses: tensors or generators of two devices in one operation, `.numpy()`, products of integers,
and fused Adam on tensors of unlike layouts. Convolutions round to TF32 while cuDNN's switch allows it, as it does by
default. It cannot see real kernels, real memory, other threads or processes, or the inside of TorchScript, and it
needs private parts of PyTorch.
"""

from contextlib import ExitStack, contextmanager
from unittest import mock

import torch
from torch import Tensor
from torch._C import _functorch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

NAME = "Pretend GPU"
CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")

_ACROSS_DEVICES = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "view_as", "expand_as", "backward", "grad"}
_NO_CPU_SCALARS = {"stack", "cat", "_fused_adamw_"}
_PRODUCTS = {"matmul", "__matmul__", "mm", "bmm", "linear", "einsum"}


def _storage(tensor):
    while _functorch.is_functorch_wrapped_tensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    return tensor.untyped_storage()


def _on_gpu(tensor):
    """The mark is on the storage, so that views share it."""
    return getattr(_storage(tensor), "on_gpu", False)


def _tensors(*values):
    return [value for value in tree_leaves(values) if isinstance(value, Tensor) and not value.is_meta]


def _kind(device):
    """ "cpu", "cuda" or "meta", or None for what is no device."""
    return torch.device(device).type if isinstance(device, str | torch.device) else None


def _as_tf32(tensor):
    rounded = ((tensor.detach().view(torch.int32) + 2**12) & -(2**13)).view(torch.float32)
    return tensor + (rounded - tensor.detach())


class _Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self._device = CUDA if _kind(device) == "cuda" else CPU

    @property
    def device(self):
        return self._device


class _Autocast(torch.autocast):
    def __init__(self, device_type, *args, **kwargs):
        super().__init__("cpu", *args, **kwargs)


class PretendGpu(TorchFunctionMode):
    """operations: the names of all that ran on it.
    tf32_convolutions: how many were rounded.
    seeds: those given to its global generator.
    """

    def __init__(self, too_old, most_values):
        super().__init__()
        self.too_old, self.most_values = too_old, most_values
        self.operations, self.tf32_convolutions, self.seeds, self.initialised = set(), 0, [], False

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        if name == "__get__":
            return self._attribute(func, args[0])
        if name == "_parse_to":
            return func(*args, **kwargs)
        if name in ("to", "cpu", "cuda") and isinstance(args[0], Tensor):
            return self._move(name, args[0], list(args[1:]), kwargs)
        tensors = _tensors(args, kwargs)
        on_gpu = _lands_on_gpu(name, args, kwargs, tensors)
        if _kind(kwargs.get("device")) == "cuda":
            kwargs["device"] = CPU
        if not on_gpu:
            return func(*args, **kwargs)
        result = func(*self._as_on_gpu(name, args, tensors), **kwargs)
        if name in ("as_tensor", "asarray") and not any(map(_on_gpu, tensors)):
            result = result.clone()
        on_cpu = [_storage(tensor) for tensor in tensors if not _on_gpu(tensor)]
        for tensor in _tensors(list(result) if isinstance(result, tuple) else result):
            if not any(_storage(tensor) is storage for storage in on_cpu):
                self._place(tensor)
        return result

    def _place(self, tensor):
        self.initialised = True
        if tensor.numel() > self.most_values:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        _storage(tensor).on_gpu = True
        return tensor

    def _attribute(self, getter, tensor):
        name, value = getattr(getter.__self__, "__name__", ""), getter(tensor)
        if name == "grad" and value is not None and _on_gpu(tensor):
            return self._place(value)
        answers = {"device": CUDA, "is_cuda": True, "is_cpu": False}
        return answers[name] if name in answers and _on_gpu(tensor) else value

    def _move(self, name, tensor, args, kwargs):
        kind, moved = name, tensor
        if name == "to":
            first = args[0] if args else None
            kind = _kind(kwargs.get("device", first))
            if isinstance(first, Tensor):
                kind = "cuda" if _on_gpu(first) else first.device.type
            elif kind == "cuda" and "device" in kwargs:
                kwargs["device"] = CPU
            elif kind == "cuda":
                args[0] = CPU
            moved = tensor.to(*args, **kwargs)
        to_gpu = _on_gpu(tensor) if kind is None else kind == "cuda"
        if to_gpu != _on_gpu(tensor) and _storage(moved) is _storage(tensor):
            moved = moved.clone()
        return self._place(moved) if to_gpu else moved

    def _as_on_gpu(self, name, args, tensors):
        """The arguments as the GPU would use them. Raises what it would raise."""
        self.operations.add(name)
        if self.too_old:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name in _PRODUCTS and not all(tensor.is_floating_point() for tensor in tensors):
            raise NotImplementedError("addmm_cuda is not implemented for integers")
        if name.startswith("_fused_adam") and any(
            len(set(map(_layout, group))) > 1 for group in zip(*args[:4], strict=True)
        ):
            raise RuntimeError("fused Adam on CUDA needs weights, gradients and moments of one type and layout")
        if name in ("conv2d", "conv_transpose2d") and _uses_tf32(args[0]):
            self.tf32_convolutions += 1
            return _as_tf32(args[0]), _as_tf32(args[1]), *args[2:]
        return args


def _uses_tf32(images):
    allowed = torch.backends.cudnn.conv.fp32_precision == "tf32"
    return allowed and images.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")


def _layout(tensor):
    return tensor.dtype, tuple(stride for stride, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1)


def _lands_on_gpu(name, args, kwargs, tensors):
    """Where an operation's result is. Raises if its arguments are on devices that do not go together."""
    on_gpu = any(map(_on_gpu, tensors))
    if name in ("__getitem__", "__setitem__"):
        _check_indexing(*args)
        on_gpu = _on_gpu(args[0])
    elif name == "copy_":
        on_gpu = _on_gpu(args[0])
    elif on_gpu and name not in _ACROSS_DEVICES:
        strays = [tensor for tensor in tensors if not _on_gpu(tensor) and (tensor.ndim or name in _NO_CPU_SCALARS)]
        if strays:
            raise RuntimeError(f"Expected all tensors to be on the same device, but found cuda:0 and cpu ({name})")
    if kind := _kind(kwargs.get("device")):
        on_gpu = kind == "cuda"
    generator = kwargs.get("generator")
    if generator is not None and (generator.device.type == "cuda") != on_gpu:
        raise RuntimeError(f"Expected a generator on the same device as the result ({name})")
    return on_gpu


def _check_indexing(tensor, index, values=None):
    indexes = [one for one in _tensors(index) if one.ndim]
    if not _on_gpu(tensor) and any(map(_on_gpu, indexes)):
        raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor (cpu)")
    if indexes and isinstance(values, Tensor) and values.ndim and _on_gpu(values) != _on_gpu(tensor):
        raise RuntimeError("Expected all tensors to be on the same device (index_put)")


@contextmanager
def pretend_gpu(*, bfloat16=False, too_old=False, most_values=float("inf")):
    """bfloat16: whether the card has it. A CPU without it is slow at pretending.
    too_old: the build of PyTorch has no kernels for the card.
    most_values: a larger tensor runs out of memory.
    """
    gpu = PretendGpu(too_old, most_values)
    stand_ins = {
        "torch.cuda.is_available": lambda: True,
        "torch.cuda.is_initialized": lambda: gpu.initialised,
        "torch.cuda.is_bf16_supported": lambda **_: bfloat16,
        "torch.cuda.get_device_name": lambda *_: NAME,
        "torch.cuda.current_device": lambda: 0,
        "torch.cuda.manual_seed": gpu.seeds.append,
        "torch.cuda.get_rng_state": lambda *_: None,
        "torch.cuda.set_rng_state": lambda *_: None,
        "torch.Generator": _Generator,
        "torch.autocast": _Autocast,
    }
    with ExitStack() as stack:
        for target, stand_in in stand_ins.items():
            stack.enter_context(mock.patch(target, stand_in))
        yield stack.enter_context(gpu)
