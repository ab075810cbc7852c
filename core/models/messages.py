"""What to tell someone whose model cannot be opened as it is."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from core.base.errors import InputError
from core.data.limits import count, some

_EXPORT_PYTORCH = """\
    example = torch.rand(2, 3, 32, 32)  # your shape
    torch.onnx.export(model.eval(), (example,), "model.onnx", external_data=False)"""

_EXPORT_SKLEARN = """\
    converted = skl2onnx.to_onnx(model, rows[:1].astype("float32"))
    onnx.save(converted, "model.onnx")"""

_EXPORT_KERAS = """\
    model = keras.saving.load_model("model.keras")  # or .h5
    model.export("model.onnx", format="onnx")"""


class NeedsTrustError(InputError):
    """Raised with the reason why a file's own code would have to run. Its message adds the two ways on."""

    def __str__(self) -> str:
        lines = _EXPORT_PYTORCH
        if "run sklearn." in self.args[0]:
            lines = _EXPORT_SKLEARN
        elif "is a Keras file" in self.args[0]:
            lines = _EXPORT_KERAS
        return (
            f"{self.args[0]} If the file is yours, open it on your own machine and trust it (--trust). "
            f"Otherwise export the model to ONNX where it was made:\n\n{lines}"
        )


def needs_architecture(reason: str) -> InputError:
    return InputError(
        f"{reason} Name its architecture (--arch): a torchvision or timm name, "
        "or my_net.py:Net if you trust that file (--trust). "
        f"Or export the model to ONNX where it was made:\n\n{_EXPORT_PYTORCH}"
    )


def is_tensorflow(name: str) -> InputError:
    return InputError(
        f"{name} is a TensorFlow file, or a damaged Keras one. "
        f"Export the model to ONNX where it was made:\n\n{_EXPORT_KERAS}"
    )


def unused_tensors(keys: Sequence[str]) -> str:
    return (
        f"The file holds {count(len(keys), 'tensor')} that the architecture has no place for: {some(keys):.400}. "
        "If they take part in predictions, export the model to ONNX instead."
    )


@contextmanager
def unreadable(path: Path) -> Iterator[None]:
    """A damaged file can make a parser raise nearly anything."""
    try:
        yield
    except (InputError, PermissionError):
        raise
    except Exception as error:
        raise InputError(f"{path.name} is cut short, damaged or not a model ({first_line(error)}).") from error


def first_line(error: BaseException) -> str:
    """A library's complaint, short enough to quote."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200].rstrip(".")
