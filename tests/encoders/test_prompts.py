import json
import shutil

import pytest
import torch

from metacl.encoders import FrozenEncoder, TransformerEncoder, load_encoder, save_encoder
from metacl.encoders.pretrained import Pretrained
from metacl.encoders.pretrained.prompts import known_prompt

pytestmark = pytest.mark.filterwarnings("error::metacl.errors.MetaclWarning")

E5 = "intfloat/e5-small-v2"


@pytest.mark.parametrize(
    ("name", "prompt"),
    [
        (E5, "query: "),
        ("intfloat/multilingual-e5-large", "query: "),
        ("nomic-ai/nomic-embed-text-v1.5", "classification: "),
        ("intfloat/multilingual-e5-large-instruct", ""),
        ("someone/pile5-base", ""),
        ("sentence-transformers/all-MiniLM-L6-v2", ""),
    ],
)
def test_a_name_gives_the_prompt_of_its_model_card(name, prompt):
    assert known_prompt(name) == prompt


def test_a_local_copy_is_known_by_its_folder_or_its_config(tmp_path):
    for place in ["intfloat_e5-base-v2", "models--intfloat--e5-base/snapshots/0a1b", "mine"]:
        (tmp_path / place).mkdir(parents=True)
        assert known_prompt(str(tmp_path / place)) == ("" if place == "mine" else "query: ")
    (tmp_path / "mine" / "config.json").write_text(json.dumps({"_name_or_path": E5}))
    assert known_prompt(str(tmp_path / "mine")) == "query: "


def test_the_prompt_is_used_unless_another_is_given(bert, tmp_path):
    copy = shutil.copytree(bert, tmp_path / "e5-small-v2")
    plain = TransformerEncoder(bert).eval()
    assert TransformerEncoder(copy).eval()(["w1"]).equal(plain(["query: w1"]))
    assert TransformerEncoder(copy, prompt="").eval()(["w1"]).equal(plain(["w1"]))


@pytest.mark.parametrize("prompt", ["", "query: "])
def test_a_frozen_hub_encoder_keeps_the_prompt_that_it_was_saved_with(tmp_path, prompt):
    frozen = FrozenEncoder(TransformerEncoder(E5 if prompt else Pretrained.open(E5, "")))
    save_encoder(frozen, tmp_path)
    if not prompt:  # as the first release wrote it
        manifest = json.loads((tmp_path / "encoder.json").read_text())
        del manifest["hub_prompt"]
        (tmp_path / "encoder.json").write_text(json.dumps(manifest))
    loaded = load_encoder(tmp_path)
    assert loaded.encoder.prompt == prompt
    torch.testing.assert_close(loaded.encoder(["a card"]), frozen.encoder(["a card"]))
