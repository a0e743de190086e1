import pytest
import torch

from metacl.errors import InputError, MetaclWarning
from metacl.rates import TaskDifficulty

LABELS = torch.tensor([0, 0, 1, 1])


def rectangle(width, height):
    """Each class is one of its two sides of that width."""
    return torch.tensor([[0, 0], [width, 0], [0, height], [width, height]]).float()


def test_equations_3_to_6():
    # Within a class: 3. Between: 4, 5, 5, 4. One class fewer than the test's: diff = 0.9.
    assert TaskDifficulty(3).ease(rectangle(3, 4), LABELS, 2) == pytest.approx(4.5 / (0.9 * 3))
    assert TaskDifficulty().ease(rectangle(3, 4) + 1e4, LABELS, 2) == pytest.approx(1.5)
    assert TaskDifficulty(5).class_factor(20) == pytest.approx(2.5)


def test_equation_7_ranges_over_all_tasks_so_far():
    difficulty = TaskDifficulty(2)
    # Their ease: 1.5, 1.5, 1, 2.5, 1.5.
    shapes = [(3, 4), (3, 4), (4, 3), (5, 12), (3, 4)]
    coefficients = [float(difficulty(rectangle(*shape), LABELS)) for shape in shapes]
    assert coefficients == pytest.approx([1, 1, 0.5, 1.5, 0.5 + 0.5 / 1.5])


@pytest.mark.parametrize(
    ("points", "labels"),
    [(rectangle(0, 4), LABELS), (rectangle(0, 0), LABELS)],
)
def test_a_task_that_cannot_be_measured_gets_1_and_leaves_the_range_alone(points, labels):
    difficulty = TaskDifficulty()
    difficulty(rectangle(3, 4), LABELS)
    assert difficulty(points, labels) == 1
    assert difficulty(rectangle(5, 12), LABELS) == 1.5


def test_a_difficulty_of_zero_is_refused():
    with pytest.raises(InputError, match="stage 1 has 5 ways against 15"):
        TaskDifficulty(15).class_factor(5, "stage 1")


def test_one_example_a_class_is_warned_of_and_feature_maps_are_flattened():
    difficulty = TaskDifficulty()
    with pytest.warns(MetaclWarning, match="one example a class"):
        assert difficulty(rectangle(3, 4), torch.arange(4)) == 1
    difficulty(rectangle(3, 4), LABELS.tolist())
    assert difficulty(rectangle(5, 12).view(4, 1, 2, 1), LABELS) == 1.5
    with pytest.raises(InputError, match=r"one label for each embedding.*\[3\]"):
        difficulty(rectangle(3, 4), LABELS[:3])


def coefficients(eases):
    difficulty = TaskDifficulty()
    return torch.stack([difficulty.coefficient(ease) for ease in eases])


@pytest.mark.parametrize(("position", "factor"), [(0, 30), (5, 2), (150, 30), (150, 0.01)])
def test_an_outlier_leaves_later_coefficients_as_they_would_be(position, factor):
    eases = 1.3 + 0.1 * torch.rand(300, generator=torch.Generator().manual_seed(0))
    lowest, highest = eases.cummin(0).values, eases.cummax(0).values
    expected = (0.5 + (eases - lowest) / (highest - lowest))[200:]
    torch.testing.assert_close(coefficients(eases)[200:], expected)
    eases[position] *= factor
    torch.testing.assert_close(coefficients(eases)[200:], expected, atol=0.02, rtol=0)


def test_a_harder_stage_lowers_the_coefficient_and_joins_the_range():
    noise = 0.1 * torch.rand(2, 400, generator=torch.Generator().manual_seed(0))
    found = coefficients(torch.cat([2 + noise[0], 1 + noise[1]]))
    assert found[400:].min() == 0.5 < found[440:].mean() < found[400:].max() < 0.6


def test_testing_leaves_the_range_alone_and_an_earlier_releases_range_is_read():
    difficulty = TaskDifficulty().eval()
    assert difficulty(rectangle(3, 4), LABELS) == 1
    difficulty.load_state_dict({"lowest": torch.tensor(1.0), "highest": torch.tensor(2.0)})
    shapes = [(5, 12), (3, 4), (4, 3)]  # their ease: 2.5, 1.5, 1
    found = [float(difficulty(rectangle(*shape), LABELS)) for shape in shapes]
    assert found == pytest.approx([1.5, 1, 0.5])
