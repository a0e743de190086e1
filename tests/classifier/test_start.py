import csv
import shutil
import warnings

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file

from benchmarks.general.frozen import CachedFit
from metacl import FewShotClassifier, InputError, load_config, meta_train
from metacl.classifier.presets import E5_SMALL, PRESETS, Preset
from metacl.classifier.start import Start
from metacl.data import Corpus
from metacl.encoders import TransformerEncoder
from metacl.encoders.pretrained.adapter import stock_fingerprint
from metacl.errors import MetaclWarning
from metacl.learners.blend.start_file import GENERAL
from metacl.training.builders.splits import build_splits
from tests import toys

CORPUS = toys.corpus(classes=4, per_class=6)
NAMED = Corpus(CORPUS.texts, [["ant", "bee", "cat", "dog"][i] for i in CORPUS.class_ids])


@pytest.fixture(scope="module")
def runs(bert, tmp_path_factory):
    """The bundled configs of the start, on toy tasks and a toy encoder."""
    folder = tmp_path_factory.mktemp("start")
    tasks = [NAMED, toys.corpus(classes=6, seed=1)]
    members = [{"model": bert}, {"model": bert, "inner_layer": 2}]
    changes = {
        "adapter": {"encoder.model": bert, "encoder.frozen_layers": 1, "rates.initial": 0.01},
        "gate": {"encoder.members": members},
    }
    found = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("METACL_CACHE", str(folder / "cache"))
        for part, keys in changes.items():
            config = load_config(f"general/{part}", keys | {"steps": 6, "device": "cpu"})
            config = config.model_dump() | {"data": {}}
            found[part] = meta_train(config, folder / part, data=tasks)
    return found


@pytest.fixture
def own_start(runs, tmp_path):
    Start.from_runs(runs.values()).save(tmp_path / "own.safetensors")
    return tmp_path / "own.safetensors"


@pytest.fixture
def toy_pair(bert, monkeypatch):
    monkeypatch.setitem(PRESETS, "fast", Preset(bert, 2, 2, (bert,)))


def test_a_presets_frozen_layers_keep_their_weights(bert, monkeypatch):
    monkeypatch.setitem(PRESETS, "best", Preset(bert, 2, 2, (bert,), frozen_layers=2))
    fitted = FewShotClassifier(preset="best", steps=2).fit(NAMED.texts, NAMED.labels)
    tuned, stock = (m.network.encoder.layer for m in fitted.predictor_.embedder.encoder.members)
    pairs = zip(tuned, stock, strict=True)
    is_kept = [own.output.dense.weight.equal(other.output.dense.weight) for own, other in pairs]
    assert is_kept == [True, True, False]


@pytest.mark.parametrize("steps", [0, 2])
def test_the_regression_reads_the_first_encoder_only_if_it_was_not_tuned(toy_pair, steps):
    rows = NAMED.only(["ant", "bee"])
    fitted = FewShotClassifier(steps=steps).fit(rows.texts, rows.labels)
    width = fitted.predictor_.embedder.encoder.sizes[0]
    heads = fitted.predictor_.head, fitted.add(["w1 w2"], ["ant"]).predictor_.head
    for head in heads:
        assert head.coefficients[width:].all()
        assert head.coefficients[:width].any() == (steps == 0)


def test_a_start_brings_the_runs_adapter_and_gate_to_fit(runs, bert, tmp_path, cli):
    start, train = tmp_path / "own.safetensors", toys.write_table(tmp_path / "train.csv", NAMED)
    assert cli("make-start", *(run.folder for run in runs.values()), "-o", start).code == 0
    options = "--encoder", bert, "--preset", "instant", "--precision", "fp32", "--start", start
    assert cli("fit", train, "-o", tmp_path / "model", *options).code == 0
    start.unlink()  # the model holds all that it needs
    model = FewShotClassifier.load(tmp_path / "model").add(["w1 w2"], ["ant"]).predictor_
    adapted = F.normalize(runs["adapter"].trained_encoder(precision="fp32").eval()(NAMED.texts))
    np.testing.assert_allclose(model.examples.embeddings[:-1], adapted.detach(), atol=1e-5)
    assert not torch.allclose(F.normalize(TransformerEncoder(bert).eval()(NAMED.texts)), adapted)
    gate = torch.nn.utils.parameters_to_vector(runs["gate"].learner.gate.parameters())
    np.testing.assert_array_equal(model.head.gate, gate.detach())


def test_strength_scales_the_adapters_change(runs):
    def change(strength):
        weights = Start.from_runs([runs["adapter"]], strength).adapter.weights
        return (
            weights["encoder.layer.2.output.dense.down"]
            @ weights["encoder.layer.2.output.dense.up"]
        )

    assert change(1).abs().max() > 1e-3
    torch.testing.assert_close(change(0.6), 0.6 * change(1))


def test_an_adapter_is_left_out_of_other_weights_with_a_warning(own_start, bert, tmp_path):
    other = shutil.copytree(bert, tmp_path / "other")
    weights = load_file(other / "model.safetensors")
    weights["embeddings.LayerNorm.bias"] += 1e-3
    save_file(weights, other / "model.safetensors", {"format": "pt"})
    with pytest.warns(MetaclWarning, match="adapter is left out"):
        fitted = FewShotClassifier(other, start=own_start, steps=0).fit(NAMED.texts, NAMED.labels)
    network = fitted.predictor_.embedder.encoder.network
    assert stock_fingerprint(network) == stock_fingerprint(TransformerEncoder(other).network)


def test_the_default_start_says_nothing_of_its_adapter_to_another_encoder(bert):
    with warnings.catch_warnings():
        warnings.simplefilter("error", MetaclWarning)
        FewShotClassifier(bert, steps=0).fit(NAMED.texts, NAMED.labels)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"start": "generic"}, "did you mean 'general'"),
        ({"start": "lost.safetensors"}, "not a start's file"),
        ({"start": __file__}, "damaged"),
        ({"start": 3}, "start must be"),
        ({"head": "prototype"}, "did you mean 'prototypes'"),
    ],
)
def test_a_bad_start_is_refused_before_an_encoder_loads(settings, message):
    with pytest.raises(InputError, match=message):
        FewShotClassifier("no/such-encoder", **settings).fit(NAMED.texts, NAMED.labels)


def test_a_run_with_nothing_for_a_start_is_refused(toy_config, tmp_path):
    run = meta_train(load_config(toy_config, {"steps": 0}), tmp_path / "run")
    with pytest.raises(InputError, match="nothing for a start"):
        Start.from_runs([run])


@pytest.mark.filterwarnings("ignore:the start's adapter")
@pytest.mark.parametrize(("per_class", "is_tuned"), [(6, False), (30, True)])
def test_a_preset_tunes_only_its_first_encoder_and_only_on_enough_rows(
    toy_pair, bert, per_class, is_tuned
):
    corpus, stock = toys.corpus(4, per_class), stock_fingerprint(TransformerEncoder(bert).network)
    members = (
        FewShotClassifier().fit(corpus.texts, corpus.labels).predictor_.embedder.encoder.members
    )
    assert [stock_fingerprint(each.network) != stock for each in members] == [is_tuned, False]


def test_adding_to_an_untuned_model_equals_fitting_on_all_the_rows(toy_pair):
    whole = FewShotClassifier(precision="fp32").fit(NAMED.texts, NAMED.labels)
    grown = FewShotClassifier(precision="fp32").fit(NAMED.texts[:9], NAMED.labels[:9])
    grown.add(NAMED.texts[9:], NAMED.labels[9:])
    expected = whole.predict_proba(NAMED.texts)
    np.testing.assert_allclose(grown.predict_proba(NAMED.texts), expected, atol=1e-3)


def test_the_benchmarks_shortcut_gives_what_fit_gives(toy_pair):
    train, test = NAMED.draw(3, 0)
    fitted = FewShotClassifier(precision="fp32").fit(train.texts, train.labels)
    labels, confidences = CachedFit()(train, test.texts, sorted(train.classes))
    assert labels == fitted.predict(test.texts).tolist()
    np.testing.assert_allclose(confidences, fitted.predict_proba(test.texts).max(1), atol=1e-3)


def test_the_shipped_adapter_fits_the_hubs_weights_and_its_card_names_them():
    adapter = Start.open("general").adapter
    assert adapter.stock_sha256 == stock_fingerprint(TransformerEncoder(E5_SMALL).network)
    assert adapter.stock_sha256 in GENERAL.with_name("README.md").read_text()
    assert GENERAL.stat().st_size < 15e6


def test_the_card_credits_every_training_task_and_all_are_permissive(real_data):
    with (real_data / "tasks/index.csv").open() as file:
        index = {row["name"]: row for row in csv.DictReader(file)}
    card = GENERAL.with_name("README.md").read_text().splitlines()
    for task in build_splits(load_config("general/adapter").data, 0, real_data).train.tasks:
        row = index[task.name]
        assert row["permissive"] == "true"
        assert any(all(row[key] in line for key in ("name", "url", "licence")) for line in card)


@pytest.mark.parametrize("option", ["--start", "--from", "--encoder"])
def test_fitting_again_elsewhere_says_what_it_needs(cli, bert, runs, own_start, tmp_path, option):
    folders = {"--from": runs["adapter"].folder, "--encoder": bert}
    place = shutil.copytree(folders[option], tmp_path / "first") if option in folders else own_start
    options = [option, place] if option in folders else [option, place, "--encoder", bert]
    train, model = toys.write_table(tmp_path / "train.csv", CORPUS), tmp_path / "model"
    assert cli("fit", train, "-o", model, "--preset", "instant", *options).code == 0
    moved = place.rename(tmp_path / "moved")
    for command in ["refit", model], ["evaluate", model, "--folds", 2]:
        assert f"began from, and {place} is not here" in cli(*command).refusal()
    assert cli("edit", model, "--remove-row", 0).code == 0
    moved.rename(place)
    assert cli("refit", model).code == 0
