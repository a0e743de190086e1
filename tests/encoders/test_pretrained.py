"""Models as sentence-transformers saves them, and as the hub serves them."""

import hashlib
import json
import shutil
import threading
import warnings
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
import transformers
from huggingface_hub import constants, hf_hub_download, snapshot_download
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules as st

from metacl.encoders import FrozenEncoder, TransformerEncoder, load_encoder, save_encoder
from metacl.errors import InputError, MetaclWarning
from tests import toys

TEXTS = ["w1 w2 w3", " ".join(toys.WORDS[:30]), " W4 "]
CHAT = "{% for m in messages %}[CLS] {{ m.role }}: {{ m.content }} [SEP] {% endfor %}w9 w9"


def saved(folder, network, *later, pooling=None, safe=True, **settings):
    modules = [st.Transformer(network, max_seq_length=24), pooling or st.Pooling(16), *later]
    model = SentenceTransformer(modules=modules, device="cpu", **settings)
    model.save(str(folder / "model"), create_model_card=False, safe_serialization=safe)
    return folder / "model"


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def assert_same_as_the_library(folder, prompt=None):
    """Also after it is saved and opened again."""
    peer = SentenceTransformer(str(folder), device="cpu", local_files_only=True)
    used = peer.prompts.get("classification") if prompt is None else prompt
    expected = F.normalize(peer.encode(TEXTS, prompt=used, batch_size=1, convert_to_tensor=True))
    encoder = TransformerEncoder(folder, prompt=prompt, normalize=True, precision="fp32").eval()
    assert encoder.size == expected.shape[1]
    torch.testing.assert_close(encoder(TEXTS), expected)
    save_encoder(encoder, folder.with_name("ours"))
    reopened = load_encoder(folder.with_name("ours")).eval()
    reopened.load_state_dict(encoder.state_dict())
    torch.testing.assert_close(reopened(TEXTS), expected)


@pytest.mark.parametrize("include_prompt", [True, False])
def test_every_pooling_with_a_prompt_and_a_dense_layer(bert, tmp_path, include_prompt):
    pooling = st.Pooling(16, st.Pooling.POOLING_MODES, include_prompt)
    later, prompts = [st.Dense(96, 5), st.Normalize()], {"classification": "w7 w8: "}
    folder = saved(tmp_path, bert, *later, pooling=pooling, prompts=prompts)
    assert_same_as_the_library(folder)


@pytest.mark.parametrize(
    "model_type", ["distilbert", "mpnet", "roberta", "xlm-roberta", "t5", "electra"]
)
def test_architectures(bert, tmp_path, model_type):
    network = toys.write_architecture(tmp_path / "network", bert, model_type)
    assert_same_as_the_library(saved(tmp_path, network))


def test_the_settings_of_early_releases(bert, tmp_path):
    folder = saved(tmp_path, bert)
    edit(folder / "tokenizer_config.json", do_lower_case=False)
    (folder / "sentence_bert_config.json").write_text(
        '{"max_seq_length": 9, "do_lower_case": true}'
    )
    flags = {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True}
    (folder / "1_Pooling/config.json").write_text(
        json.dumps({"word_embedding_dimension": 16} | flags)
    )
    assert_same_as_the_library(folder)


def test_a_run_of_release_0_2_knows_its_unchanged_model(bert, tmp_path, monkeypatch):
    """That release hashed a dense layer and the lower-casing as the model's files state them."""
    folder, dense = saved(tmp_path, bert, st.Dense(16, 5)), {"in_features": 16, "out_features": 5}
    dense |= {"bias": True, "activation_function": "torch.nn.modules.activation.Tanh"}
    (folder / "2_Dense/config.json").write_text(json.dumps(dense))
    edit(folder / "sentence_bert_config.json", max_seq_length=24, do_lower_case=True)
    for module in ("pretrained.pretrained_model", "saved"):
        monkeypatch.setattr(f"metacl.encoders.{module}.model_folder", lambda _: folder)
    encoder = TransformerEncoder("owner/model")
    save_encoder(FrozenEncoder(encoder), run := tmp_path / "run")

    usage = {"max_length": 24, "pooling": ["mean"], "prompt": "", "pool_prompt": True}
    settings = [None, None, None, False, False], usage | {"lower_case": True, "dense": [dense]}
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert).backend_tokenizer
    hashed = [(json.dumps(settings) + tokenizer.to_str()).encode()]
    hashed += [weight.numpy().tobytes() for weight in encoder.parameters()]
    edit(run / "encoder.json", fingerprint=hashlib.sha256(b"".join(hashed)).hexdigest()[:32])
    with warnings.catch_warnings(action="error", category=MetaclWarning):
        load_encoder(run)
    edit(run / "encoder.json", fingerprint=hashlib.sha256(b"".join(hashed[:-1])).hexdigest()[:32])
    with pytest.warns(MetaclWarning, match="are not those"):
        load_encoder(run)


def test_other_layers_in_any_order(bert, tmp_path):
    residual = st.Dense(16, 8, activation_function=torch.nn.SiLU(), use_residual=True)
    later = [st.Normalize(), residual, st.Dropout(), st.LayerNorm(8), st.Normalize()]
    assert_same_as_the_library(saved(tmp_path, bert, *later))


def test_a_truncated_embedding(bert, tmp_path):
    folder = saved(tmp_path, bert, st.Normalize())
    edit(folder / "config_sentence_transformers.json", truncate_dim=6)
    assert_same_as_the_library(folder)


def test_dense_weights_in_torchs_format(bert, tmp_path):
    assert_same_as_the_library(saved(tmp_path, bert, st.Dense(16, 5), safe=False))


def test_a_transformer_in_a_folder_of_its_own(bert, tmp_path):
    folder = saved(tmp_path, bert)
    (folder / "0_Transformer").mkdir()
    for file in folder.glob("*.*"):
        if file.name not in ("modules.json", "config_sentence_transformers.json"):
            file.rename(folder / "0_Transformer" / file.name)
    modules = json.loads((folder / "modules.json").read_text())
    modules[0]["path"] = "0_Transformer"
    (folder / "modules.json").write_text(json.dumps(modules))
    assert_same_as_the_library(folder)


@pytest.mark.parametrize("prompt", [None, "", "w5"])
def test_a_chat_template(bert, tmp_path, prompt):
    network = shutil.copytree(bert, tmp_path / "network")
    (network / "chat_template.jinja").write_text(CHAT.replace("m.role", "m.role[0]"))
    folder = saved(tmp_path, str(network), prompts={"classification": "w7 w8"})
    assert_same_as_the_library(folder, prompt=prompt)


def test_a_chat_template_that_takes_no_prompt(bert, tmp_path):
    network = shutil.copytree(bert, tmp_path / "network")
    refusal = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}"
    (network / "chat_template.jinja").write_text(refusal + CHAT)
    assert_same_as_the_library(folder := saved(tmp_path, str(network)))
    with pytest.raises(InputError, match="takes no prompt"):
        TransformerEncoder(folder, prompt="w1")


def test_what_cannot_be_reproduced_is_refused(bert, tmp_path):
    folder = saved(tmp_path, bert)
    edit(
        folder / "sentence_bert_config.json",
        processing_kwargs={"text": {"add_special_tokens": False}},
    )
    with pytest.raises(InputError, match="would differ from those that sentence-transformers"):
        TransformerEncoder(folder)
    static = st.StaticEmbedding(transformers.AutoTokenizer.from_pretrained(bert), embedding_dim=4)
    SentenceTransformer(modules=[static]).save(str(tmp_path / "static"), create_model_card=False)
    with pytest.raises(InputError, match="module StaticEmbedding is not supported"):
        TransformerEncoder(tmp_path / "static")


@pytest.mark.parametrize(
    ("model_type", "settings", "cause"),
    [
        ("dpr", {}, "does not give a state for each token"),
        ("vit", {"image_size": 16}, "does not give a state for each token"),
        ("bert", {"vocab_size": 20}, "its network only 20"),
    ],
)
def test_a_model_that_loads_but_cannot_embed_is_refused(
    bert, tmp_path, model_type, settings, cause
):
    with pytest.raises(InputError, match=cause):
        TransformerEncoder(toys.write_architecture(tmp_path, bert, model_type, **settings))


def test_a_models_own_code_is_not_passed_over_in_silence(bert, tmp_path):
    folder = shutil.copytree(bert, tmp_path / "network")
    edit(folder / "config.json", auto_map={"AutoModel": "their.Model"})
    with pytest.warns(MetaclWarning, match="code of its own.*BertModel is used instead"):
        TransformerEncoder(folder)
    edit(folder / "config.json", model_type="theirs")
    with pytest.raises(InputError, match="needs code of its own"):
        TransformerEncoder(folder)


def test_e5_matches_the_library():
    encoder = TransformerEncoder("intfloat/e5-small-v2", normalize=True, precision="fp32").eval()
    peer = SentenceTransformer("intfloat/e5-small-v2", device="cpu")
    expected = peer.encode(TEXTS, prompt="query: ", convert_to_tensor=True)
    torch.testing.assert_close(encoder(TEXTS), expected)


class TestTheHub:
    @pytest.fixture
    def hub(self, bert, tmp_path, monkeypatch):
        """A local stand-in that serves one model with CLS pooling, and fails on chosen files."""
        pooling, statuses = st.Pooling(16, "cls"), {}
        folder = saved(tmp_path, bert, st.Dense(16, 5), pooling=pooling, safe=False)
        (folder / ".gitattributes").write_text("*.bin filter=lfs")
        files = {
            file.relative_to(folder).as_posix(): file.read_bytes()
            for file in filter(Path.is_file, folder.rglob("*"))
        }

        class Handler(BaseHTTPRequestHandler):
            def do_HEAD(self):
                name = self.path.partition("/resolve/")[2].partition("/")[2]
                content = files.get(name, b"")
                if "/tree/" in self.path:
                    listed = [name for name in files if statuses.get(name) != 404]
                    tree = [{"type": "file", "path": n, "size": 1, "oid": "0"} for n in listed]
                    content = json.dumps(tree).encode()
                elif self.path.startswith("/api/"):
                    content = json.dumps({"id": "owner/model", "sha": "0" * 40}).encode()
                self.send_response(statuses.get(name, 200 if content else 404))
                self.send_header("X-Repo-Commit", "0" * 40)
                self.send_header("ETag", hashlib.sha1(content).hexdigest())
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                return content

            def do_GET(self):
                self.wfile.write(self.do_HEAD())

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            address = f"http://127.0.0.1:{server.server_port}"
            template = address + "/{repo_id}/resolve/{revision}/{filename}"
            monkeypatch.setattr(constants, "ENDPOINT", address)
            monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
            monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
            monkeypatch.setattr("time.sleep", lambda _: None)  # between the client's retries
            yield statuses
            server.shutdown()

    @pytest.mark.parametrize(
        "file", ["modules.json", "1_Pooling/config.json", "tokenizer_config.json"]
    )
    def test_a_file_that_cannot_be_fetched_is_an_error(self, hub, file):
        hub[file] = 500
        with pytest.raises(InputError, match="not in the cache and could not be fetched"):
            TransformerEncoder("owner/model")

    def test_a_model_that_was_opened_once_opens_offline(self, hub, monkeypatch):
        online = TransformerEncoder("owner/model").eval()
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        assert TransformerEncoder("owner/model").eval()(TEXTS).equal(online(TEXTS))

    @pytest.mark.parametrize("client", ["lists the files", "is older"])
    @pytest.mark.parametrize(
        ("absent", "pooling"),
        [("config_sentence_transformers.json", "cls"), ("modules.json", "mean")],
    )
    def test_a_whole_download_opens_offline(self, hub, monkeypatch, client, absent, pooling):
        hub[absent] = 404
        snapshot = Path(snapshot_download("owner/model"))
        if client == "is older":
            shutil.rmtree(snapshot.parents[1] / "trees")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        assert TransformerEncoder("owner/model").poolings == [pooling]

    def test_offline_a_cache_that_only_transformers_filled_is_refused(self, hub, monkeypatch):
        for file in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"):
            assert Path(hf_hub_download("owner/model", file)).is_file()
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(InputError, match=r"modules\.json is not in the cache"):
            TransformerEncoder("owner/model")
