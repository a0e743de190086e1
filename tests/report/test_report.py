import base64
import json
import shutil
from html.parser import HTMLParser
from unittest.mock import ANY
from xml.etree import ElementTree

import pytest

from metacl import FewShotClassifier, load_config, meta_train
from metacl.data import Corpus
from metacl.report import write_report
from metacl.training.results.intervals import half_interval


class Page(HTMLParser):
    """A report's tags, its pieces of text, and the words in each of its plots."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.plots = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        for name, value in attributes:
            if name in ("src", "href") and not value.startswith("#"):
                image = base64.b64decode(value.removeprefix("data:image/svg+xml;base64,"))
                self.plots.append(
                    {text.strip() for text in ElementTree.fromstring(image).itertext()}
                )

    def handle_data(self, data):
        self.texts.append(data.strip())


@pytest.mark.parametrize("settings", [{}, {"rates.initial": 0.9}])
def test_a_runs_page_shows_the_stages_and_each_layers_rate(toy_config, tmp_path, settings):
    page = Page(
        write_report(meta_train(load_config(toy_config, settings), tmp_path / "run").folder)
    )
    _, accuracy, rates, _ = page.plots
    assert {"training", "validation"} <= accuracy
    assert {"words", "convolution"} <= rates
    assert {"1 to 20", "21 to 40"} <= set(page.texts)


def test_runs_are_drawn_together_by_setting(toy_config, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    changes = {"a0": {}, "a1": {"seed": 1}, "<b>": {"learner.scale": 3}}
    runs = [meta_train(load_config(toy_config, c | {"steps": 20}), n) for n, c in changes.items()]
    assert cli("report", *changes).out == "comparison.html\n"
    page = Page(tmp_path / "comparison.html")
    bests = [max(r["validation"]["accuracy"] for r in run.metrics()[1::2]) for run in runs]
    half = 100 * half_interval(bests[:2])
    assert [text for text in page.texts if text][-10:] == [
        *("1:", "a0, a1", f"{sum(bests[:2]) / 2:.1%} ± {half:.1f}", "learner.scale:", "1.0"),
        *("2:", "<b>", ANY, "learner.scale:", "3.0"),
    ]
    assert "seed" not in page.texts and "b" not in page.tags
    assert [{"1: a0, a1", "2: <b>"} <= words for words in page.plots] == [True, True]
    (tmp_path / "empty").mkdir()
    assert "empty holds no run" in cli("report", "a0", "empty").refusal()


def test_a_comparison_opens_with_the_winner_and_gives_each_runs_figure(
    toy_config, tmp_path, monkeypatch, cli
):
    def opening(*runs):
        page = Page(write_report(runs))
        return " ".join(" ".join(page.texts[page.texts.index("Comparison") + 1 :]).split())

    monkeypatch.chdir(tmp_path)
    changes = {"a": {}, "b": {"seed": 1}, "x/a": {"encoder.hidden": 1}}
    for name, keys in changes.items():
        meta_train(load_config(toy_config, keys | {"steps": 0}), name)
    assert opening("a", "b").startswith("No winner can be named: these runs have no test results")
    assert "run meta-test" in cli("report", "a", "b", "-o", "table.tex").refusal()
    a, b, weak = (json.loads(cli("meta-test", run, "--json").out)["accuracy"] for run in changes)

    words = opening("x/a", "a")
    assert words.startswith(f"3-way 2-shot : a won, with {a:.1%} against {weak:.1%} for x/a")
    assert "other seeds could change it" in words
    assert f"{max(a, b):.1%} against {min(a, b):.1%}" in opening("a", "b")
    words = opening(*changes)
    assert f"{(a + b) / 2:.1%} against" in words
    assert all(f"3-way 2-shot {figure:.1%} ±" in words for figure in (a, b, weak))
    shutil.copytree("a", "copy")
    assert "no clear winner" in opening("a", "copy")
    assert any(text.startswith(f"{a:.1%} ±") for text in Page(write_report("a")).texts)

    assert [cli("report", "a", "b", "-o", "table.md").code for _ in "12"] == [0, 0]
    assert "not an earlier table" in cli("report", "a", "b", "-o", "toy.csv").refusal()


def test_an_untrained_run_has_a_page_too(toy_config, tmp_path):
    run = meta_train(load_config(toy_config, {"steps": 0}), tmp_path / "run")
    assert "0 of 0" in Page(write_report(run.folder)).texts


@pytest.mark.parametrize("classes", [2, 16])
def test_a_models_page_names_the_mislabelled_row_and_keeps_markup_as_text(bert, tmp_path, classes):
    names = ["<script>$a_$</script>", "\x00猫", *map(str, range(classes - 2))]
    texts = [f"w{3 * c} w{3 * c + 1} w{70 + k}" for c in range(classes) for k in range(4)]
    labels = [name for name in names for _ in range(4)]
    texts[-1] = "w0 w1 w0 w1 w0 w1 w0 w1 <u>"
    fitted = FewShotClassifier(bert, steps=0, class_names=False).fit(texts, labels)
    fitted.save(tmp_path / "model")
    page = Page(write_report(tmp_path / "model"))
    assert not page.tags & {"script", "u"}
    suspect = page.texts.index(texts[-1])
    assert page.texts[suspect + 2] == names[0]
    assert names[0] in page.plots[-1]

    page = Page(write_report(tmp_path / "model", test=Corpus(texts[:3], labels[:3])))
    assert "100.0% ± 28.1" in page.texts
