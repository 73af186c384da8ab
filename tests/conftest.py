import os
import tempfile
import threading

from hub_server import TOKEN, Hub

# The Hub's client reads these when it is imported. With them, no test can reach the real Hub or the user's caches.
HUB, HOME = Hub(), tempfile.TemporaryDirectory()
threading.Thread(target=HUB.serve_forever, daemon=True).start()
for name in [name for name in os.environ if name.startswith("HF_")]:
    del os.environ[name]
os.environ.update(HF_ENDPOINT=HUB.url, HF_TOKEN=TOKEN, HF_HOME=HOME.name, HF_HUB_DISABLE_XET="1")
os.environ.update(
    HF_HUB_DISABLE_TELEMETRY="1", HF_UPDATE_DOWNLOAD_COUNTS="0", NO_PROXY="127.0.0.1", no_proxy="127.0.0.1"
)

import pytest
import torch
import transformers
from hypothesis import settings
from transformers import BertConfig

import nextturn
from nextturn import Bert2TransConfig, Bert2TransModel, NextTurnProcessor

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
ENCODERS = {
    "roberta": transformers.RobertaConfig(**TINY, vocab_size=30522, type_vocab_size=1, pad_token_id=0),
    "distilbert": transformers.DistilBertConfig(dim=16, n_layers=1, n_heads=2, hidden_dim=32),
    "electra": transformers.ElectraConfig(**TINY, embedding_size=8),
    "mpnet": transformers.MPNetConfig(**TINY, vocab_size=30522),
}


@pytest.fixture(autouse=True)
def seed():
    transformers.set_seed(0)


@pytest.fixture(scope="session")
def hub():
    return HUB


@pytest.fixture(scope="session")
def ask():
    return nextturn.pipeline("ask", device="cpu")


@pytest.fixture(scope="session")
def write(ask):
    return nextturn.NextTurnPipeline(model=ask.model, processor=ask.processor, device="cpu")


@pytest.fixture(scope="session")
def processor(ask):
    return ask.processor


@pytest.fixture(scope="session")
def tiny(processor):
    """Makes a small model and its processor. Its weights are large enough for the output to depend on the input."""

    def make(encoder=None, scale=0.3, **options):
        torch.manual_seed(0)
        config = Bert2TransConfig(encoder=encoder or BertConfig(**TINY), **options)
        model = Bert2TransModel(config).eval()
        with torch.no_grad():
            for weight in model.parameters():
                if weight.ndim == 2:
                    weight.normal_(std=scale)
        return model, NextTurnProcessor.from_config(config, processor.tokenizer)

    return make


@pytest.fixture
def rows():
    ferry = "The ferry leaves at noon from Pier 4. On Sundays a smaller boat serves the island."
    return [
        {"passage": ferry, "history": [], "answer": "at noon", "target": "When does the ferry leave?"},
        {"passage": ferry, "history": ["When does it leave?", "at noon"], "answer": "Pier 4", "target": "From where?"},
        {"passage": "Owls hunt at night.", "history": ["Hi!"], "target": "Do owls sleep by day, then?"},
    ]
