import numpy as np
import pytest

from core import ModelOptions, load_model
from core.base.errors import InputError
from tests.models.support import assert_behaves_like, noise

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_a_keras_file_needs_trust_and_then_gives_its_logits(tmp_path, monkeypatch, suffix):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    import keras
    from keras import layers

    body = [layers.Conv2D(2, 3), layers.BatchNormalization(), layers.Dropout(0.5), layers.Flatten()]
    with keras.device("cpu"):
        network = keras.Sequential([keras.Input((6, 8, 3)), *body, layers.Dense(4, "softmax")])
        network.save(tmp_path / f"m{suffix}")
        with pytest.raises(InputError, match=r"(?s)--trust.*model\.export"):
            load_model(tmp_path / f"m{suffix}")
        model, x = load_model(tmp_path / f"m{suffix}", ModelOptions(trust=True)), noise(3, 3, 6, 8)
        expected = network(x.permute(0, 2, 3, 1), training=False).detach()
        np.testing.assert_allclose(model.logits(x).softmax(1), expected, atol=1e-6)
        network.layers[-1].activation = keras.activations.linear
        assert_behaves_like(model, lambda x: network(x.permute(0, 2, 3, 1), training=False), (3, 6, 8))
    assert model.fingerprint() == load_model(tmp_path / f"m{suffix}", ModelOptions(trust=True)).fingerprint()
