"""What to tell someone whose model cannot be opened as it is."""

from core.base.errors import InputError

_EXPORT_PYTORCH = """\
    example = torch.rand(2, 3, 32, 32)  # two inputs of your model's shape
    torch.onnx.export(model.eval(), (example,), "model.onnx", external_data=False)"""

_EXPORT_KERAS = """\
    model = keras.saving.load_model("model.keras")  # or .h5
    model.export("model.onnx", format="onnx")"""


def needs_trust(reason: str) -> InputError:
    return InputError(
        f"{reason} If the file is yours, open it on your own machine with --trust. "
        f"Otherwise export the model to ONNX where it was made:\n\n{_EXPORT_PYTORCH}"
    )


def needs_architecture(reason: str) -> InputError:
    return InputError(
        f"{reason} Name it with --arch: a torchvision or timm name, or my_net.py:Net together with --trust. "
        f"Or export the model to ONNX where it was made:\n\n{_EXPORT_PYTORCH}"
    )


def is_keras(name: str) -> InputError:
    return InputError(
        f"{name} is a Keras or TensorFlow file, which can run code when opened. "
        f"Export the model to ONNX where it was made:\n\n{_EXPORT_KERAS}"
    )


def first_line(error: BaseException) -> str:
    """A library's complaint, short enough to quote."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200].rstrip(".")
