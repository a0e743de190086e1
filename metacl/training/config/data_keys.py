"""The keys of a config's `data` section. Their docstrings are the reference in docs/."""

from pathlib import PurePath
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from metacl.errors import InputError
from metacl.training.config.section import Section, Share

Names = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Where = dict[str, str | bool | int | list[str | bool | int] | None]
_COLLECTION_KEYS = (
    *("where", "train_where", "leave_out", "same_source", "weights"),
    *("rows_per_task", "rows_per_label"),
    *("train_sources", "validation_sources", "test_sources"),
)
_SINGLE_TASK_KEYS = (
    *("validation_path", "test_path", "descriptions_path"),
    *("validation_classes", "test_classes", "rows_per_class"),
)


class Data(Section):
    name: (
        Literal[
            "fewrel",
            "fewrel64",
            "fewrel80",
            "fewrel-pubmed",
            "20news",
            "20news-bao",
            "20news-bao-clean",
            "huffpost-bao",
            "dbpedia",
            "demo",
            "triplet-huff",
            "triplet-fewrel",
            "triplet-covid",
            "triplet-amzn",
        ]
        | None
    ) = None
    """A data set that metacl knows. FewRel's relations are split 56/8/16 in `fewrel`, 64/0/16 in
    `fewrel64` and 50/10/20 in `fewrel80`; the first two test on the official 16. `fewrel-pubmed`
    tests on FewRel 2.0's biomedical relations, and `-bao` marks the splits of Bao et al. (2020)."""
    path: str | None = None
    """Your own table or FewRel-format file, which takes the place of `name`."""
    validation_path: str | None = None
    """Your own validation file."""
    test_path: str | None = None
    """Your own test file."""
    descriptions_path: str | None = None
    """A table of `label` and `description`, for learners that use descriptions."""
    class_names: bool = False
    """Describe a class that has no description by its name, if that is words. A collection's
    classes always are."""
    validation_classes: NonNegativeInt = 0
    """Training classes to hold out for validation, where the data has none."""
    test_classes: NonNegativeInt = 0
    """Training classes to hold out for testing, where the data has none."""
    rows_per_class: PositiveInt | None = None
    """Split by rows, not classes: train on this many rows of each class, drawn by the seed, and
    validate on leftover rows."""
    text_column: str | list[str] = "text"
    """The texts' column in your tables."""
    label_column: str = "label"
    """The labels' column in your tables."""
    encoding: str | None = None
    """Your tables' encoding, if it is guessed wrong."""
    tasks: str | None = None
    """A folder with one labelled file a task, and perhaps an `index.csv`. It takes the place of
    `name` and `path`, and a relative one is also looked for in the data folder."""
    where: Where = {}
    """Keep the tasks whose index columns have these values, such as `{language: English}`. A list
    allows any of its values."""
    train_where: Where = {}
    """The same, for the training tasks only."""
    leave_out: Names = []
    """Tasks or sources to exclude entirely; `*` and `?` are wildcards."""
    same_source: list[list[str]] = []
    """Groups of sources that count as one, under the first one's name."""
    validation_sources: NonNegativeInt | Names = 0
    """Sources to hold out for validation: their names, or how many."""
    test_sources: NonNegativeInt | Names = 0
    """Sources to hold out for testing: their names, or how many."""
    train_sources: PositiveInt | Annotated[Names, Field(min_length=1)] | None = None
    """Train only on these sources or, given a number, on that many in a fixed, shuffled order."""
    rows_per_task: Annotated[int, Field(ge=4)] | None = None
    """Keep a fixed sample of this many rows of each task, taken from each class in turn."""
    rows_per_label: Annotated[int, Field(ge=2)] | None = None
    """Keep a fixed sample of this many rows of each class of each task."""
    weights: dict[str, PositiveFloat] = {}
    """`{pattern: factor}`: multiplies the sampling probability of the tasks whose name or source
    matches. Patterns may have wildcards."""
    source_balance: Share = 1.0
    """At 1 each source is drawn equally often, and at 0 each task."""
    given: Literal["corpus", "tasks"] | None = None
    """Set by Python's `meta_train(data=...)`, to record that the data came from no file."""

    @property
    def is_collection(self) -> bool:
        return self.given == "tasks" if self.given else bool(self.tasks)

    @property
    def triplet_set(self) -> str | None:
        is_named = self.name and not (self.path or self.tasks or self.given)
        is_one = is_named and str(self.name).startswith("triplet-")
        return str(self.name).removeprefix("triplet-") if is_one else None

    @property
    def by_rows(self) -> bool:
        return bool(self.rows_per_class or self.triplet_set)

    @property
    def test_name(self) -> str:
        """What a table of results calls the test data."""
        path = self.test_path or self.tasks or self.path
        return PurePath(path).name if path else self.name or "data from Python"

    def check(self) -> None:
        """Check that the keys fit together. Not done on loading: Python may pass the data later."""
        if not (self.name or self.path or self.tasks or self.given):
            raise InputError("give data.name or data.path, or data.tasks")
        for key in _SINGLE_TASK_KEYS if self.is_collection else _COLLECTION_KEYS:
            if getattr(self, key):
                use = "does not go with" if self.is_collection else "needs"
                raise InputError(f"data.{key} {use} data.tasks, or a list of tasks")
