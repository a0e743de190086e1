"""A model's report, on a model whose every answer is known."""

import re
from dataclasses import replace

import numpy as np
import pytest

from metacl.data import Corpus
from metacl.labels import OneLabel, SeveralLabels, TextRow
from metacl.prediction import Evaluation, Examples, HeldOutPrediction
from metacl.report import write_report
from tests import toys
from tests.conftest import optional, skip_outside_ci
from tests.labelling.browser import CHROMIUM, launch

LONG_NAME = "a_class_name_without_any_space_" * 4


def report(folder, rows, classes=("low", "high"), test=None, kind=OneLabel):
    """Each row is (text, label, held-out label or None, the confidence in that)."""
    model = toys.table_predictor(classes)
    examples = Examples.from_rows([TextRow(text, (label,)) for text, label, *_ in rows])
    held_out = [
        guess and HeldOutPrediction((guess,), sure, sure if guess == label else 1 - sure)
        for _, label, guess, sure in rows
    ]
    vectors = model.embedder.embed(examples.texts).vectors
    examples = replace(examples, embeddings=vectors, held_out=tuple(held_out))
    replace(model, examples=examples, label_space=kind(classes)).save(folder / "model")
    return write_report(folder / "model", test=test)


def words(path):
    body = path.read_text("utf-8").partition("<body>")[2]
    return " ".join(re.sub(r"<[^>]*>", " ", re.sub(r"</?(a|b|bdi|code)\b[^>]*>", "", body)).split())


@pytest.mark.parametrize("kind", [OneLabel, SeveralLabels])
def test_it_opens_with_the_weak_classes_and_what_to_fix(tmp_path, kind):
    rows = [("w1", "low", "low", 0.9)] * 20 + [("w70", "high", "high", 0.9)]
    rows += [("w2", "high", "low", 0.99), ("w71", "high", "low", 0.6)]
    page = words(report(tmp_path, rows, kind=kind))
    assert page.startswith(
        "model The model is right on 91.3% of 23 held-out training rows. 1 class is weak: high."
    )
    assert (
        "What to fix first Check the 1 training row that looks mislabelled, listed below. "
        "Bring high up to 5 examples or more, with metacl add. "
        "Add examples that tell these apart, or merge two classes that mean the same with "
        "metacl edit --merge: high and low Judge it on"
    ) in page
    assert (
        "high 50.0% It has only 3 examples. 1 example looks mislabelled. It misses 2 of its 3 "
        "rows. It is confused with low in 2 rows."
    ) in page
    assert "F1 is their harmonic mean" in page
    assert "threshold" not in page


def test_a_class_that_a_mislabelled_row_makes_weak_needs_no_more_examples(tmp_path):
    rows = [("w1", "low", "low", 0.9)] * 20 + [("w70", "high", "high", 0.9)]
    rows += [("w70", "high", None, 0)] * 4 + [("w71", "low", "high", 0.99)]
    page = words(report(tmp_path, rows))
    assert "high 66.7% 1 example of another class looks like its own." in page
    assert "more varied examples" not in page


def test_a_class_of_one_example_stays_in_it(tmp_path):
    page = words(report(tmp_path, [("w1", "low", "low", 0.9)] * 5 + [("w70", "high", None, 0)]))
    assert "1 class could not be judged: high." in page
    assert "high not judged 0 1" in page


def test_a_model_with_nothing_to_hold_out_has_a_report_too(tmp_path):
    page = words(report(tmp_path, [("w1", "low", None, 0), ("w70", "high", None, 0)]))
    assert "too few examples to be judged" in page
    assert "Bring low, high up to 5 examples" in page


def test_it_lists_hundreds_of_suspect_rows_and_counts_the_rest(tmp_path):
    rows = [(f"w1 suspect{n}", "high", "low", 0.999 - n / 1e5) for n in range(520)]
    page = words(report(tmp_path, [*rows, ("w70", "low", "low", 0.9)]))
    assert re.findall(r"suspect(\d+)", page) == list(map(str, range(500)))
    assert "the first 500 of 520" in page


def test_it_names_the_test_classes_that_the_model_lacks(tmp_path):
    rows = [("w1", "low", "low", 0.9), ("w70", "high", "high", 0.9)]
    test = Corpus(["w2", "w71", "w72"], ["low", "high", "hihg"])
    with pytest.warns(match="no class 'hihg'"):
        page = words(report(tmp_path, rows, test=test))
    assert "or correct their spelling: hihg." in page
    assert "high 66.7% It has only 1 example. It is wrong 50% of the times" in page
    assert "MCC , Matthews' correlation, is 1 for a perfect model" in page


def test_a_class_is_confused_with_the_one_that_it_is_most_often_swapped_with():
    truths, decisions = ([(label,) for label in labels] for labels in ("aaabc", "bbcaa"))
    result = Evaluation.of_decisions(
        OneLabel(tuple("abc")), "vwxyz", truths, decisions, np.full(5, 0.5)
    )
    found = {each["label"]: (each["other"], each["rows"]) for each in result.confused_with}
    assert found == {"a": ("b", 3), "b": ("a", 3), "c": ("a", 2)}


def test_nothing_scrolls_sideways_on_a_phone(tmp_path):
    if not CHROMIUM:
        skip_outside_ci("chromium is not on PATH")
    rows = [("w1 " + "x" * 200, LONG_NAME, "low", 0.99)] * 3 + [("w70", "low", "low", 0.9)]
    test = Corpus(["w3 " + "y" * 200, "w70"], [LONG_NAME, "low"])
    path = report(tmp_path, rows, ("low", LONG_NAME), test)
    with optional("playwright.sync_api").sync_playwright() as driver:
        page = launch(driver).new_page(viewport={"width": 390, "height": 800})
        page.goto(path.as_uri())
        overflow = "boxes => boxes.map(box => box.scrollWidth - box.clientWidth)"
        assert set(page.eval_on_selector_all("html, table", overflow)) == {0}
