"""One test of one run, as it is kept for reports."""

from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator


class Conditions(BaseModel):
    """What a test asks of a learner.

    Attributes:
        ways: None for a test row by row. For a collection, the most.
        shots: several, for a collection that is tested at each.
    """

    model_config = ConfigDict(frozen=True)

    ways: int | None = None
    shots: tuple[int, ...] = ()
    none_rate: float = 0.0
    descriptions: bool = True
    last_weights: bool = False

    def __str__(self) -> str:
        shots = "/".join(map(str, self.shots))
        words = [f"{self.ways}-way {shots}-shot" if self.ways else "test rows"]
        if self.none_rate:
            words.append(f"{self.none_rate:.0%} none")
        if not self.descriptions:
            words.append("no descriptions")
        if self.last_weights:
            words.append("last weights")
        return ", ".join(words)


class Result(BaseModel):
    """A score with what it was measured on, which decides what it can be compared with.

    Attributes:
        data: the fingerprint of the test data.
        episodes: the fingerprint of the episodes, or of the rows. Scores are paired only if theirs
            are equal. The results of release 0.2 have none.
        accuracies: one for each episode or row.
        strata: for a collection, the count and the weight of each task's episodes at each shots.
        step: the training step of the weights that were tested.
    """

    conditions: Conditions
    data: str
    data_name: str
    episodes: str | None = None
    accuracy: float
    ci95: float
    count: int
    accuracy_before: float | None = None
    accuracies: list[float] = []
    strata: list[tuple[int, float]] = []
    step: int | None = None

    @model_validator(mode="after")
    def _has_each_score(self) -> Self:
        if self.episodes and len(self.accuracies) != self.count:
            raise ValueError(f"it needs {self.count} accuracies, one for each episode")
        return self


class Trial(BaseModel):
    """A result, with the run that it is from. The runs of a setting differ only in their seeds."""

    setting: str
    run: str
    seed: int | None
    result: Result
