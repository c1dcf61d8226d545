"""The steps of `make demo`, with the real model and with no hub in reach."""

import os
import re
import socket
from pathlib import Path

import pytest

from harness import NEW_ORT, ROOT, execute, missing
from host_support import counts, sessions, spans

EXAMPLES = ROOT / "examples"
TITLES = ["Tea", "Bread", "Cats", "Tomatoes", "Stars", "Bicycles"]


def fetch_model(folder, **options):
    result = execute(NEW_ORT.python, EXAMPLES / "fetch_model.py", folder, check=True, **options)
    return Path(result.stdout.strip()), result.stderr


def record_search(record, model):
    """Returns the titles that the example answered with."""
    recording = record(NEW_ORT.python, EXAMPLES / "search.py", model, "--seconds", 0.2)
    assert recording.status == 0, recording.stderr
    totals = re.search(r"Embedded (\d+) passages and (\d+) questions", recording.stdout)
    assert counts(recording.model(model.name)) == (1, sum(map(int, totals.groups())), 0, 0)
    assert model.name in recording.stderr
    (session,) = sessions(recording)
    assert len({run["inputs"] for run in spans(recording, session, "inference")}) > 5
    return re.findall(r"(\w+)  <-", recording.stdout)


@pytest.fixture
def no_hub(tmp_path):
    """An empty cache, and a hub at a local port that refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield {
            "HF_ENDPOINT": f"http://127.0.0.1:{reserved.getsockname()[1]}",
            "HF_HOME": os.fspath(tmp_path / "home"),
            "HF_HUB_CACHE": os.fspath(tmp_path / "cache"),
            "no_proxy": "127.0.0.1",
        }


def test_real_model(record, tmp_path):
    model, said = fetch_model(tmp_path, timeout=900)
    if model.name == "generated.onnx":
        missing(said)
    assert "Using Xenova/all-MiniLM-L6-v2" in said
    assert fetch_model(tmp_path)[0] == model
    assert record_search(record, model) == TITLES


def test_generated_model_stands_in_and_says_so(record, tmp_path, no_hub):
    model, said = fetch_model(tmp_path, env=no_hub)
    assert model.name == "generated.onnx"
    assert "Could not fetch Xenova/all-MiniLM-L6-v2" in said
    assert "Using a generated model" in said
    assert len(record_search(record, model)) == len(TITLES)
