import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import f1_score, matthews_corrcoef

from metacl.labels import OneLabel, SeveralLabels
from metacl.prediction import Evaluation


def evaluation(truths, answers, confidences):
    columns = ([() if each is None else (each,) for each in column] for column in (truths, answers))
    return Evaluation.of_decisions(OneLabel(), [""] * len(truths), *columns, np.array(confidences))


def test_an_evaluation_by_hand():
    truths, predictions = list("aaabbc"), list("abbbbd")
    result = evaluation(truths, predictions, [0.9, 0.9, 0.5, 0.5, 0.5, 1.0])
    assert result.accuracy == 0.5
    low, high = binomtest(3, 6).proportion_ci(method="wilson")
    assert result.ci95 == pytest.approx((high - low) / 2)
    assert result.macro_f1 == pytest.approx(f1_score(truths, predictions, average="macro"))
    gaps = np.array([2 / 3 - 0.5, 0.9 - 0.5, 1.0])
    assert result.calibration_error == pytest.approx(gaps @ [3, 2, 1] / 6)
    assert result.confusions[0] == {"label": "a", "predicted": "b", "rows": 2}
    b = {"label": "b", "precision": 0.5, "recall": 1, "f1": pytest.approx(2 / 3), "rows": 2}
    assert result.classes[-1] == b


def test_mcc_counts_none_as_a_class():
    truths, answers = ["a", "b", "a", None, None], ["a", "b", "b", "a", None]
    result = evaluation(truths, answers, [0.9, 0.8, 0.8, 0.5, 0.99])
    assert result.mcc == pytest.approx(matthews_corrcoef([*map(str, truths)], [*map(str, answers)]))
    assert [each["row"] for each in result.mistakes] == [2, 3]


@pytest.mark.parametrize("space", [OneLabel(("a", "b", "c")), SeveralLabels(("a", "b", "c"))])
def test_the_figures_do_not_depend_on_how_the_probabilities_are_cut_into_parts(space):
    rng = np.random.default_rng(0)
    probabilities = space.probabilities(rng.normal(size=(30, 3)))
    texts, truths = [""] * 30, [(str(label),) for label in rng.choice(space.classes, 30)]
    whole = Evaluation.of(space, texts, truths, [probabilities])
    assert Evaluation.of(space, texts, truths, np.split(probabilities, [4, 21])) == whole
