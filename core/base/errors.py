"""The errors that users are meant to read."""

import errno

from pydantic import ValidationError

_OUT_OF_MEMORY = (
    "out of memory",  # CUDA
    "can't allocate memory",  # The CPU on Linux and macOS
    "not enough memory",  # The CPU on Windows
    "bad_alloc",  # C++ with GCC or Clang
    "bad allocation",  # C++ on Windows
    "_alloc_failed",  # cuBLAS, cuFFT, cuSOLVER and cuDNN 8
    "_allocation_failed",  # cuDNN 9
)
_PAGING_FILE_TOO_SMALL = 1455
"""Windows' ERROR_COMMITMENT_LIMIT."""


class InputError(ValueError):
    """A file or setting cannot be used. The message names the cause and, where there is one, the remedy."""


def explain(error: BaseException) -> str:
    """Say in one message what went wrong, without a traceback."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        names = [part for part in first["loc"] if isinstance(part, str) and part.isidentifier()]
        reason = first["msg"].removeprefix("Value error, ")
        return f"{names[-1].replace('_', '-')}: {reason} (got {first['input']!r:.80})." if names else reason
    if is_out_of_memory(error):
        return "The machine ran out of memory. Use fewer or smaller inputs, or a smaller model."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
    return f"Unexpected {type(error).__name__}: {error}"


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch reports a failed allocation as a RuntimeError, in words that depend on the system and the library."""
    if isinstance(error, RuntimeError):
        return any(phrase in str(error).lower() for phrase in _OUT_OF_MEMORY)
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM or getattr(error, "winerror", None) == _PAGING_FILE_TOO_SMALL
    return isinstance(error, MemoryError)
