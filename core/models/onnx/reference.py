"""What onnxruntime makes of a graph. Its memory is capped, so running it first also stops graphs that explode."""

import functools
import re

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor

from core.base.errors import InputError
from core.models import limits
from core.models.messages import first_line

_SILENT = 4
"""onnxruntime's level for fatal errors only."""
_INTERNALS = re.compile(r"^\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(cc|h):\d+ .*\) (?=[A-Z])")
"""Error codes and C++ signatures, which would crowd the reason out of a message."""


@functools.cache
def _register_capped_arena() -> None:
    """Only sessions that ask for the shared allocator are affected."""
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    arena = onnxruntime.OrtArenaCfg({"max_mem": limits.WORKING_BYTES, "arena_extend_strategy": 1})
    onnxruntime.create_and_register_allocator(memory, arena)


def reference_outputs(model: onnx.ModelProto, declared: onnx.ValueInfoProto, batches: Tensor) -> Tensor:
    """batches (G, B, ...) -> outputs (G, ...), as float32."""
    _register_capped_arena()
    options = onnxruntime.SessionOptions()
    # Optimising would fold constants outside the arena, and change the arithmetic of quantised layers.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = _SILENT
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    run = onnxruntime.RunOptions()
    run.log_severity_level = _SILENT
    run.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.type.tensor_type.elem_type)
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        outputs = [session.run(None, {declared.name: batch.numpy().astype(dtype)}, run)[0] for batch in batches]
    except Exception as error:
        if re.search("Available memory|overflow|would require more than", str(error)):
            gibibytes = limits.WORKING_BYTES / 2**30
            raise InputError(f"The model is too large: one pass needs more than {gibibytes:g} GiB.") from error
        reason = first_line(RuntimeError(_INTERNALS.sub("", str(error))))
        raise InputError(f"The ONNX file is not valid, or does not fit the input: {reason}.") from error
    return torch.from_numpy(np.stack(outputs).astype(np.float32))
