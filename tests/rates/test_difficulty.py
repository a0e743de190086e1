import pytest
import torch

from metacl.errors import InputError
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
    [(rectangle(3, 4), torch.arange(4)), (rectangle(0, 4), LABELS), (rectangle(0, 0), LABELS)],
)
def test_a_task_that_cannot_be_measured_gets_1_and_leaves_the_range_alone(points, labels):
    difficulty = TaskDifficulty()
    difficulty(rectangle(3, 4), LABELS)
    assert difficulty(points, labels) == 1
    assert difficulty(rectangle(5, 12), LABELS) == 1.5


def test_a_difficulty_of_zero_is_refused():
    with pytest.raises(InputError, match="stage 1 has 5 ways against 15"):
        TaskDifficulty(15).class_factor(5, "stage 1")
