import numpy as np
import pytest

from core.models.onnx.export import export_onnx
from tests.audit import shapes


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    np.savez(folder / "shapes.npz", **shapes.parts())
    export_onnx(shapes.model(), folder / "sound.onnx")
    export_onnx(shapes.model(3), folder / "fragile.onnx")
    return folder
