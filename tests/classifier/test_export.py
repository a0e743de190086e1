import gc
import json
import os
import pickle
import shutil
import stat
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from metacl import FewShotClassifier, InputError, Predictor
from metacl.cli import main
from metacl.encoders import TransformerEncoder
from metacl.encoders.embedder import TorchEmbedder
from metacl.errors import MetaclWarning
from metacl.export.distilling import distil
from metacl.export.onnx_export import export_onnx
from metacl.reading.chunks import Chunking
from metacl.storage import read_json
from tests import toys
from tests.conftest import optional

ROOT = Path(__file__).parents[2]
TEXTS = toys.corpus(classes=4, per_class=100, seed=1).texts
ODD_TEXTS = ["w20 w21", "w1", "W23 w5 " * 20, "w24 " * 200, "猫"]
pytestmark = pytest.mark.filterwarnings("ignore:.*were cut", "ignore:the encoder knows no word")


def without_torch(code, *arguments):
    blocked = "import sys; sys.modules.update(dict.fromkeys(['torch', 'sklearn', 'scipy', 'onnx']))"
    command = [sys.executable, "-c", f"{blocked}\n{code}", *map(str, arguments)]
    return subprocess.check_output(command, text=True)


def answers_of_the_example(folder, texts):
    script = ROOT / "examples/onnx_predict.py"
    output = without_torch(f"exec(open({str(script)!r}).read())", folder, *texts)
    return list(map(json.loads, output.splitlines()))


def best(predictor, texts):
    """As `model.onnx` gives them: by itself, it cuts a long text and reads no chunks."""
    predictor = replace(getattr(predictor, "predictor_", predictor), chunking=Chunking())
    return [[label, pytest.approx(p, abs=1e-4)] for [(label, p)] in predictor.top_k(texts, 1)]


@pytest.fixture(scope="module")
def model(pair, tmp_path_factory):
    """The folder of a model with two encoders, with its export inside."""
    optional("onnxruntime")
    folder = tmp_path_factory.mktemp("exported") / "model"
    pair.save(folder)
    with pytest.raises(SystemExit, match="None"):
        main(["export", str(folder)])
    return folder


def test_an_export_has_the_fitted_models_embeddings_and_labels(model, pair):
    exported = Predictor.load(model / "onnx")
    exact, fitted = (each.embedder.embed(ODD_TEXTS, exact=True) for each in (exported, pair))
    np.testing.assert_allclose(exact.vectors, fitted.vectors, atol=1e-5)
    assert exact.was_cut.tolist() == fitted.was_cut.tolist() == [False, False, True, True, False]
    rounded = exported.embedder.embed(ODD_TEXTS).vectors
    assert 1e-5 < np.abs(rounded - fitted.vectors).max() < 0.01
    assert exported.embedder.rounding_margin > 0
    assert exported.predict(TEXTS) == pair.predict(TEXTS)


def test_a_text_gets_the_same_probabilities_alone_and_in_a_batch(model, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    exported, texts = Predictor.load(model / "onnx"), TEXTS[::4] + ODD_TEXTS
    alone = np.concatenate([exported.predict_proba([text]) for text in texts])
    np.testing.assert_allclose(exported.predict_proba(texts), alone, atol=1e-5)


def test_the_commands_run_an_export_without_torch(cli, model, tmp_path):
    file = toys.write_table(tmp_path / "rows.csv", toys.corpus(classes=4, per_class=2, seed=2))
    run = "from metacl.cli import main; main(sys.argv[1:])"
    options = "--top-k", 2, "--explain", 1
    ours = without_torch(run, "predict", model / "onnx", file, *options).splitlines()
    theirs = cli("predict", model, file, *options).out.splitlines()
    assert ours[0] == theirs[0]
    assert [line.split(",")[:3] for line in ours] == [line.split(",")[:3] for line in theirs]
    ours = json.loads(without_torch(run, "evaluate", model / "onnx", file, "--json"))
    assert ours["classes"] == json.loads(cli("evaluate", model, file, "--json").out)["classes"]


def test_the_example_runs_an_export_of_two_encoders_from_the_graph_alone(model, pair, tmp_path):
    shutil.copy(model / "onnx/model.onnx", tmp_path)
    assert answers_of_the_example(tmp_path, ODD_TEXTS) == best(pair, ODD_TEXTS)


def test_a_graph_too_large_for_one_file_shares_its_weights(model, pair, tmp_path, monkeypatch):
    from metacl.export.graphs import write_whole_graph

    monkeypatch.setattr("metacl.export.graphs._LARGEST_SINGLE_FILE", 1000)
    folder = shutil.copytree(model / "onnx", tmp_path / "onnx")
    exported, before = Predictor.load(folder), (folder / "model.onnx").stat().st_size
    write_whole_graph(exported, exported.embedder.members, folder / "model.onnx", {})
    assert (folder / "model.onnx").stat().st_size < before
    assert answers_of_the_example(folder, ODD_TEXTS) == best(pair, ODD_TEXTS)


def test_an_export_opens_from_the_hubs_cache_and_is_saved_writable(model, pair, tmp_path):
    """The cache's files are read-only links, and large ones lie in folders of their own."""
    snapshot, export = tmp_path / "models--team--model/snapshots/abc", model / "onnx"
    for number, file in enumerate(filter(Path.is_file, export.rglob("*"))):
        link, blob = snapshot / file.relative_to(export), tmp_path / f"blobs/{number}/hash"
        for place in (link, blob):
            place.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(shutil.copy(file, blob))
        blob.chmod(0o444)
    exported = Predictor.load(snapshot)
    assert exported.predict(TEXTS) == pair.predict(TEXTS)
    exported.save(tmp_path / "copy")
    assert all(file.stat().st_mode & stat.S_IWUSR for file in (tmp_path / "copy").rglob("*"))


def test_a_pickle_of_a_zipped_export_loads_in_another_process(model, pair, tmp_path):
    Predictor.load(model / "onnx").save(tmp_path / "model.zip")
    exported = Predictor.load(tmp_path / "model.zip")
    unpacked = exported.embedder.folder
    (tmp_path / "pickle").write_bytes(pickle.dumps(exported))
    del exported
    gc.collect()
    assert not unpacked.exists()
    code = """import json, pickle
model = pickle.load(open(sys.argv[1], "rb"))
print(json.dumps([model.predict(sys.argv[2:]), str(model.embedder.folder)]))"""
    labels, folder = json.loads(without_torch(code, tmp_path / "pickle", *TEXTS[::40]))
    assert labels == pair.predict(TEXTS[::40])
    assert not Path(folder).exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot exchange two folders")
def test_an_export_over_another_is_whole_at_every_moment(model, tmp_path, monkeypatch):
    """It is looked at before each use of the disk, where a kill or a full disk could stop it."""
    folder = shutil.copytree(model / "onnx", tmp_path / "onnx")
    (folder / "notes.txt").write_text("mine")
    old = Predictor.load(folder)
    new = replace(old, label_space=replace(old.label_space, classes=tuple("abcd")))
    monkeypatch.setattr("metacl.export.onnx_export._with_graphs", lambda *_: new)
    seen, is_watching = set(), [True]

    def look(event, _):
        if is_watching and event in ("open", "os.rename", "os.remove", "os.rmdir", "os.mkdir"):
            is_watching.clear()
            try:
                names = "model.json", "classifier.json", "model.onnx", "tokenizer.json"
                seen.add(tuple((folder / name).read_bytes() for name in names))
                assert any(tmp_path.glob("onnx*/notes.txt"))
            finally:
                is_watching.append(True)

    fitted = Predictor.load(model)
    sys.addaudithook(look)
    try:
        export_onnx(fitted, folder, texts=False)
    finally:
        is_watching.clear()
    assert len(seen) == 2
    assert all(len({state[file] for state in seen}) == 2 for file in range(3))
    assert Predictor.load(folder).classes == list("abcd")
    assert [entry.name for entry in tmp_path.iterdir()] == ["onnx"]
    assert (folder / "notes.txt").read_text() == "mine"
    assert not any(folder.glob("examples-*"))


def test_a_long_text_is_attended_to_in_blocks_with_the_same_result(bert, tmp_path):
    optional("onnxruntime")
    import onnx

    ids = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}
    sizes = {"num_hidden_layers": 2, "max_position_embeddings": 2048, "initializer_range": 0.5}
    network = toys.write_architecture(tmp_path / "network", bert, "modernbert", **ids, **sizes)
    encoder = TransformerEncoder(network, max_length=2048, precision="fp32")
    corpus = toys.corpus(classes=2, per_class=2)
    fitted = FewShotClassifier(bert, steps=0).fit(corpus.texts, corpus.labels).predictor_
    fitted = replace(fitted, embedder=TorchEmbedder(encoder), chunking=Chunking())
    export_onnx(fitted, tmp_path / "onnx")
    exported = Predictor.load(tmp_path / "onnx").embedder
    texts = [" ".join((toys.WORDS * 9)[:count]) for count in (1, 126, 127, 500, 600)]
    expected = fitted.embedder.embed(texts).vectors
    np.testing.assert_allclose(exported.embed(texts, exact=True).vectors, expected, atol=1e-4)
    assert (exported.embed(texts).vectors * expected).sum(1).min() > 0.9
    assert answers_of_the_example(tmp_path / "onnx", texts) == best(fitted, texts)
    graph = onnx.load(exported.members[0] / "fp32.onnx").graph
    made = {name for node in graph.node for name in node.output}
    shapes = [each.type.tensor_type.shape.dim for each in graph.value_info if each.name in made]
    assert max(sum(axis.dim_param == "tokens" for axis in shape) for shape in shapes) == 1


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux sets an affinity")
def test_an_export_starts_no_more_threads_than_it_has_cores():
    code = """import os
os.environ.pop("OMP_NUM_THREADS", None)
os.cpu_count = lambda: 64
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from metacl.prediction.embedders.exported import _thread_count
print(_thread_count())"""
    assert without_torch(code).strip() == "1"


def test_an_export_says_that_it_is_stale_after_add(cli, model, tmp_path):
    copy = shutil.copytree(model, tmp_path / "moved")
    file = toys.write_table(tmp_path / "more.csv", [("w70", "new")])
    assert "stale" not in cli("predict", copy / "onnx", file).err
    assert "onnx" in cli("add", copy, file).err
    with pytest.warns(MetaclWarning, match="is stale"):
        Predictor.load(copy / "onnx")


def test_a_save_leaves_no_graph_of_another_model_beside_an_export(model):
    export, manifest = Predictor.load(model / "onnx"), (model / "onnx/model.json").read_bytes()
    renamed = replace(export, label_space=replace(export.label_space, classes=tuple("abcd")))
    with pytest.raises(InputError, match=r"model\.onnx would still give"):
        renamed.save(model / "onnx")
    assert (model / "onnx/model.json").read_bytes() == manifest


def test_an_export_can_be_shared_but_not_changed_or_mixed_up(cli, model, pair, tmp_path):
    assert cli("share", model / "onnx", "-o", tmp_path / "model.zip").code == 0
    assert Predictor.load(tmp_path / "model.zip").predict(TEXTS[:9]) == pair.predict(TEXTS[:9])
    file = toys.write_table(tmp_path / "more.csv", [("w70", "new")])
    assert "exported or distilled" in cli("add", model / "onnx", file).refusal()
    assert "already" in cli("export", model / "onnx").refusal()
    assert "it is the input" in cli("export", model, "-o", model).refusal()
    with pytest.raises(InputError, match="another kind"):
        export_onnx(pair, model)
    assert "'fp32'" in cli("export", model, "--precision", "fp16").refusal()


def test_an_export_by_the_first_release_opens_and_is_replaced_in_its_own_layout(cli, tmp_path):
    optional("onnxruntime")
    saved = shutil.copytree(ROOT / "tests/formats/v1", tmp_path / "v1")
    expected, folder = json.loads((saved / "whitened.json").read_text()), saved / "exported"
    texts, usage = expected["texts"], read_json(folder / "classifier.json")
    old = Predictor.load(folder)
    np.testing.assert_allclose(old.predict_proba(texts), expected["probabilities"], atol=1e-4)
    old.save(tmp_path / "copy")
    assert Predictor.load(tmp_path / "copy").predict(texts) == old.predict(texts)

    options = "-o", folder, "--precision", "fp32", "--no-texts"
    assert cli("export", saved / "whitened", *options).code == 0
    new = Predictor.load(folder)
    np.testing.assert_allclose(new.predict_proba(texts), expected["probabilities"], atol=1e-4)
    assert new.examples is None
    assert read_json(folder / "classifier.json") == usage | {"multi_label": False, "threshold": 0.0}
    assert answers_of_the_example(folder, ODD_TEXTS) == best(old, ODD_TEXTS)

    with FewShotClassifier.editing(saved / "whitened") as classifier:
        classifier.add(["w70"], ["new"])
    assert cli("export", saved / "whitened", *options).code == 0
    assert answers_of_the_example(folder, ODD_TEXTS) == best(classifier, ODD_TEXTS)
    assert Predictor.load(folder).classes[-1] == "new"


@pytest.mark.parametrize("job", ["none", "several labels"])
def test_each_job_is_exported_and_distilled(bert, tmp_path, job):
    optional("onnxruntime")
    classifier = FewShotClassifier(bert, steps=0, precision="fp32")
    if job == "none":
        texts, labels = [*TEXTS[:130:10], "w70 w71"], [*"aaaaaaaaaabbb", None]
        classifier.set_params(allow_none=True, class_shares="training")
        fitted = classifier.fit(texts, labels, unlabelled=TEXTS[::3]).predictor_
        others = TEXTS
    else:
        fitted = classifier.set_params(multi_label=True).fit(*toys.several_labels(40)).predictor_
        others = toys.several_labels(300, seed=1)[0]
    export_onnx(fitted, tmp_path / "onnx", "fp32")
    texts = [*others[::40], "w1 w2 " * 60 + "w23 w24"]
    found = Predictor.load(tmp_path / "onnx").predict_proba(texts)
    np.testing.assert_allclose(found, fitted.predict_proba(texts), atol=1e-4)
    expected = best(fitted, texts[:-1]) if job == "none" else fitted.predict(texts[:-1])
    assert answers_of_the_example(tmp_path / "onnx", texts[:-1]) == expected

    student, agreement, _ = distil(fitted, others)
    student.save(tmp_path / "student")
    assert Predictor.load(tmp_path / "student").classes == fitted.classes
    assert agreement > 0.75


def test_an_export_finds_the_same_requests_as_its_model(predictor, tmp_path):
    optional("onnxruntime")
    pleasantries = "Dear Sir or Madam,\nI hope this email finds you well.\n{}\nSent from my iPhone"
    requests = list(predictor.examples.texts[::5])
    messages = list(map(pleasantries.format, requests))
    export_onnx(predictor, tmp_path / "export", texts=False)
    exported = Predictor.load(tmp_path / "export")
    assert exported.chunking.requests(messages, exported.embedder) == requests
    assert exported.predict(messages) == predictor.predict(requests)
