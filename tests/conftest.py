import os

import pytest
from support import TINY_SETTINGS, build_encoder, make_corpus, write_csv

# Set before torch or DVC is imported here or in a child process.
os.environ.update(
    DVC_NO_ANALYTICS="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    AWS_EC2_METADATA_DISABLED="true",
    OMP_NUM_THREADS="1",
    TOKGRAPH_DEVICE="cpu",
    TOKGRAPH_PRECISION="fp32",
)


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    folder = tmp_path_factory.mktemp("caches")
    os.environ.pop("TOKGRAPH_CACHE", None)
    os.environ.update(DVC_SITE_CACHE_DIR=str(folder / "dvc"), TOKGRAPH_STATE=str(folder / "state"))


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A tiny BERT with made-up weights, in a folder."""
    return str(build_encoder(tmp_path_factory.mktemp("encoder")))


@pytest.fixture(scope="session")
def corpus():
    return make_corpus(60)


@pytest.fixture(scope="session")
def corpus_csv(corpus, tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("data") / "corpus.csv", *corpus)


@pytest.fixture
def classifier(encoder):
    """Makes quick classifiers on the tiny encoder."""
    from tokgraph import TokenGraphClassifier

    def make(recipe="default", seed=0, **changes):
        settings = TINY_SETTINGS[recipe] | {k.replace("__", "."): v for k, v in changes.items()}
        return TokenGraphClassifier(recipe, encoder, seed, settings)

    return make


@pytest.fixture(scope="session")
def model_folder(encoder, corpus, tmp_path_factory):
    from tokgraph import TokenGraphClassifier

    folder = tmp_path_factory.mktemp("models") / "model"
    TokenGraphClassifier(encoder=encoder).fit(*corpus).save(folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium, through Playwright."""
    from benchmarks.servers import NO_BROWSER, chromium, find_browser

    if not find_browser():
        pytest.skip(NO_BROWSER)
    with chromium() as browser:
        yield browser


@pytest.fixture
def encoded(monkeypatch):
    """The token ids of every text that goes through an encoder, starting with none loaded."""
    from tokgraph import estimator
    from tokgraph.encoding.encoder import Encoder, shared_encoder

    seen, forward = [], Encoder._forward

    def recording(self, batch):
        seen.extend(tuple(text.ids) for text in batch)
        return forward(self, batch)

    shared_encoder.cache_clear()
    estimator.MEMORY.clear()
    monkeypatch.setattr(Encoder, "_forward", recording)
    return seen
