import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from core.base.cache import cache_in
from core.data.dataset import Dataset
from core.ownership.api import infer_ownership


def draw_rows(count, seed):
    """Three overlapping classes, so that a model which remembers its rows is right on more of them."""
    generator = np.random.default_rng(seed)
    y = generator.integers(0, 3, count)
    x = (generator.normal(size=(count, 6)) + 1.3 * np.eye(6)[y]) * [1, 10, 100, 1, 1, 0.01]
    return Dataset(x.astype(np.float32), y, class_names=("low", "=mid", "<b>high</b>"), columns=tuple("abcdef"))


def nearest_neighbour(data, neighbours=1):
    scale = data.x.std(0)
    model = KNeighborsClassifier(neighbours).fit(data.x / scale, data.y)
    return lambda x: model.predict_proba(x / scale)


@pytest.fixture(scope="session")
def rows():
    return draw_rows


@pytest.fixture(scope="session")
def private():
    return draw_rows(300, 1)


@pytest.fixture(scope="session")
def public():
    return draw_rows(300, 2)


@pytest.fixture(scope="session")
def thief(private):
    return nearest_neighbour(private)


@pytest.fixture(scope="session")
def rival():
    return nearest_neighbour(draw_rows(300, 3), 9)


@pytest.fixture(scope="session")
def references_kept(tmp_path_factory):
    return tmp_path_factory.mktemp("references")


@pytest.fixture(autouse=True)
def one_cache(references_kept):
    """Keeps the references from one test to the next."""
    with cache_in(references_kept):
        yield


@pytest.fixture(scope="session")
def infer(private, public, references_kept):
    def run(suspects, *config, **more):
        with cache_in(references_kept):
            return infer_ownership(suspects, private, public, *config, **more)

    return run
