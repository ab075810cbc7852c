"""The errors that users are meant to read."""

from pydantic import ValidationError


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
    """PyTorch reports a failed allocation, on either device, as a RuntimeError."""
    phrases = ("out of memory", "can't allocate memory")
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in phrases)
    )
