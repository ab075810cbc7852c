import os
import sys

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from core.models.pretrained.names import DEFAULT_ENCODER, EncoderUnavailable
from tests.support.browser import Visitor, chromium_path, launch, serving

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("NETASSAY_HOME", str(folder))
    return folder


@pytest.fixture(autouse=True)
def own_main_module(monkeypatch):
    """Streamlit's AppTest leaves its script as __main__, which every process that is spawned later would run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


@pytest.fixture(scope="session")
def pretrained():
    """The default encoder's name, once its weights are on this machine."""
    from core.models.pretrained.download import find_pretrained

    try:
        find_pretrained(DEFAULT_ENCODER)
    except EncoderUnavailable as error:
        give_up = pytest.fail if os.environ.get("NETASSAY_REQUIRE_DOWNLOADS") else pytest.skip
        give_up(str(error))
    return DEFAULT_ENCODER


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder of an untrained transformer of two blocks, which serves wherever an encoder is named."""
    import timm
    import torch

    settings = {"embed_dim": 32, "depth": 2, "num_heads": 2, "img_size": 56, "init_values": 1.0}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = timm.create_model(DEFAULT_ENCODER, **settings)
    folder = tmp_path_factory.mktemp("encoders") / "tiny"
    timm.models.save_for_hf(network, folder, model_args=settings, safe_serialization=True)
    return str(folder)


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """A machine that has downloaded nothing, and has no network."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


@pytest.fixture(scope="session")
def browser():
    if not chromium_path():
        give_up = pytest.fail if os.environ.get("NETASSAY_REQUIRE_BROWSER") else pytest.skip
        give_up("Chromium is not installed. Put it on PATH, or its path in CHROMIUM.")
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def tab(browser, server):
    """A new profile takes twice as long to load a page, since it must fetch and compile every script."""
    return Visitor(browser, server.url)


@pytest.fixture
def visitor(tab):
    """The server and its runs are shared by all tests, so name the run to open: `robustness?run=sample:robustness`."""
    tab.errors.clear()
    yield tab
    try:
        tab.assert_no_errors()
    finally:
        tab.leave()
