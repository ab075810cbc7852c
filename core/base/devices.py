"""Choosing where and in what precision to compute."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import torch

from core.base.errors import InputError, is_out_of_memory
from core.base.result import Result
from core.base.settings import Device

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R", bound=Result)

_GPU_WORDS = ("cuda", "cudnn", "cublas", "cusolver", "cufft", "same device")
"""PyTorch has no type for an error that only a GPU gives, but its message holds one of these."""


def choose_device(wanted: Device = "auto") -> torch.device:
    """`auto` takes the GPU if there is one and it works. A GPU that is returned has been initialised."""
    if wanted == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA GPU on this machine. Use --device cpu or auto.")
    if wanted == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    if problem := _why_gpu_is_unusable():
        if wanted == "cuda":
            raise InputError(f"The GPU cannot be used: {problem}. Use --device cpu or auto.")
        warnings.warn(_cpu_note(problem), stacklevel=2)
        return torch.device("cpu")
    return torch.device("cuda")


def on_gpu_or_cpu(wanted: Device, work: Callable[[Device], T]) -> tuple[T, list[str]]:
    """`work(wanted)`, with notes. Where `auto` meets a GPU that cannot do it, `work("cpu")`, and a note that says why.

    A model may not fit on the card, use an operation that CUDA lacks, or make CPU tensors in its own code. That shows
    only once it runs there.
    """
    if wanted != "auto" or not torch.cuda.is_available():
        return work(wanted), []
    problem = _why_gpu_is_unusable()
    if not problem:
        try:
            return work(wanted), []
        except (RuntimeError, TypeError, InputError) as error:
            problem = _gpu_failure(error)
            if not problem:
                raise
    return work("cpu"), [_cpu_note(problem)]


def falling_back_to_cpu(method: Callable[P, R]) -> Callable[P, R]:
    """`on_gpu_or_cpu` for a method that takes a `config`. The note goes into its result."""
    signature = inspect.signature(method)

    @wraps(method)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> R:
        call = signature.bind(*args, **kwargs)
        call.apply_defaults()
        config = call.arguments["config"]

        def work(device: Device) -> R:
            call.arguments["config"] = config.model_copy(update={"device": device})
            return method(*call.args, **call.kwargs)

        result, notes = on_gpu_or_cpu(config.device, work)
        return result.model_copy(update={"notes": [*notes, *result.notes]}) if notes else result

    return wrapped


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware does bfloat16 itself. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu.get_capabilities().get("avx512_bf16", False)


@contextmanager
def true_float32() -> Iterator[None]:
    """None of the shorter formats that PyTorch may put in the place of float32.

    cuDNN uses TF32 by default. With its 10-bit fractions, an example by the boundary fools the model on that GPU alone.
    """
    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    switches = (backends.cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv)
    before = [switch.fp32_precision for switch in switches]
    try:
        for switch in switches:
            switch.fp32_precision = "ieee"
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            yield
    finally:
        for switch, precision in zip(switches, before, strict=True):
            switch.fp32_precision = precision


def _why_gpu_is_unusable() -> str:
    """Or "". `is_available` is true even of a card that this build of PyTorch has no kernels for, so one is tried."""
    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        return _gpu_failure(error) or "it could not be started"
    return ""


def _gpu_failure(error: BaseException | None) -> str:
    """What went wrong on the GPU, or "" if this error and its causes have nothing to do with it."""
    if isinstance(error, InputError):
        return _gpu_failure(error.__cause__)
    text = str(error)
    if error is None or not any(word in text.lower() for word in _GPU_WORDS):
        return ""
    if "no kernel image" in text:
        return "this build of PyTorch does not support the card (pytorch.org lists builds for other cards)"
    if is_out_of_memory(error):
        return "it has too little free memory"
    return f"it failed with “{text.splitlines()[0][:160]}”"


def _cpu_note(problem: str) -> str:
    return f"The CPU was used instead of the GPU: {problem}."
