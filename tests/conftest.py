import importlib
import json
import os
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from hypothesis import settings

from metacl.augment.wordnet import require_wordnet
from metacl.cli import main
from metacl.errors import InputError
from tests import toys

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def skip_outside_ci(reason):
    """In CI a skip would hide a fault."""
    (pytest.fail if "METACL_NO_SKIPS" in os.environ else pytest.skip)(reason)


@pytest.fixture(scope="session")
def wordnet():
    try:
        require_wordnet()
    except InputError as error:
        skip_outside_ci(str(error))


def optional(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        skip_outside_ci(f"{name} is missing; run: metacl install dev")


@pytest.fixture(scope="session")
def l2l():
    return optional("learn2learn")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("METACL_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not (folder / "fewrel").is_dir():
        pytest.skip("set METACL_DATA to a folder with the public data sets")
    return folder


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.setenv("METACL_CACHE", str(tmp_path / "cache"))
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    return str(toys.write_bert(tmp_path_factory.mktemp("bert")))


@pytest.fixture(scope="session")
def predictor(bert):
    from metacl import FewShotClassifier

    corpus = toys.corpus(classes=4, per_class=5)
    classifier = FewShotClassifier(bert, steps=0, precision="fp32", descriptions={"class0": "w20"})
    return classifier.fit(corpus.texts, corpus.labels).predictor_


@pytest.fixture(scope="session")
def pair(bert):
    """A predictor on two encoders, which differ in their prompts, poolings and length limits."""
    from metacl import FewShotClassifier
    from metacl.encoders import JoinedEncoder, TransformerEncoder

    class OnTwoEncoders(FewShotClassifier):
        def _new_encoder(self, foreign_language):
            first = TransformerEncoder(bert, precision="fp32")
            second = TransformerEncoder(bert, "max", "w9: ", max_length=32, precision="fp32")
            return JoinedEncoder([first, second])

    corpus = toys.corpus(classes=4, per_class=5)
    return OnTwoEncoders(steps=2).fit(corpus.texts, corpus.labels).predictor_


@pytest.fixture
def toy_config(tmp_path):
    """A config file for a run of under a second."""
    content = {
        "steps": 40,
        "device": "cpu",
        "data": {
            "path": str(toys.write_table(tmp_path / "toy.csv", toys.corpus(classes=16))),
            "validation_classes": 3,
            "test_classes": 4,
        },
        "encoder": {
            "kind": "glove-cnn",
            "vectors": str(toys.write_vectors(tmp_path / "vectors.txt")),
            "hidden": 16,
            "dropout": 0.1,
            "precision": "fp32",
        },
        "episodes": {"shots": 2, "queries": 2, "size": 8},
        "curriculum": {"ways": [3, 4]},
        "rates": {"window": 5, "policy": "paper"},
        "validation": {"every": 10, "episodes": 10},
        "test": {"ways": 3, "episodes": 50},
    }
    path = tmp_path / "toy.yaml"
    path.write_text(json.dumps(content))
    return path


class Result(NamedTuple):
    code: int
    out: str
    err: str

    def refusal(self):
        """The one line with which bad input was refused."""
        assert (self.code, self.out) == (2, "")
        (line,) = self.err.splitlines()
        return line


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Result(stop.value.code or 0, *capsys.readouterr())

    return run
