"""The keys of a config. Their docstrings are the reference in docs/."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from metacl.errors import InputError


def _as_list(value: Any) -> Any:
    """Accepts one value, a list, or numbers written as 10-15-20."""
    if isinstance(value, str):
        return value.split("-")
    return [value] if isinstance(value, int | float) else value


Ways = Annotated[int, Field(ge=2)]
Count = Annotated[int, Field(gt=0, le=100_000)]
Length = Annotated[float, Field(gt=0, le=1e12)]
Share = Annotated[float, Field(ge=0, le=1)]
MOST_NONE = 0.95
NoneRate = Annotated[float, Field(ge=0, le=MOST_NONE)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Schedule = Literal["none", "standard", "two-stage", "gradual", "random", "anti"]
Listed = BeforeValidator(_as_list)
ShotChoices = Annotated[list[NonNegativeInt], Field(min_length=1), Listed]
Names = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Where = dict[str, str | bool | int | list[str | bool | int] | None]
_COLLECTION_KEYS = (
    *(
        "where",
        "train_where",
        "leave_out",
        "same_source",
        "rows_per_task",
        "rows_per_label",
        "weights",
    ),
    *("train_sources", "validation_sources", "test_sources"),
)
_SINGLE_TASK_KEYS = (
    *("validation_path", "test_path", "descriptions_path"),
    *("validation_classes", "test_classes", "rows_per_class"),
)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    @field_validator(
        "kind", "name", "update", "mode", "schedule", mode="before", check_fields=False
    )
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        """`Adam` is `adam`, but an import path stays as it is."""
        return value.lower() if isinstance(value, str) and not {":", "."} & set(value) else value


class Component(Section):
    """A section whose other keys are the arguments of the class that `kind` names."""

    model_config = ConfigDict(extra="allow")
    kind: str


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

    def check(self) -> None:
        """Check that the keys fit together. Not done on loading: Python may pass the data later."""
        if not (self.name or self.path or self.tasks or self.given):
            raise InputError("give data.name or data.path, or data.tasks")
        for key in _SINGLE_TASK_KEYS if self.is_collection else _COLLECTION_KEYS:
            if getattr(self, key):
                use = "does not go with" if self.is_collection else "needs"
                raise InputError(f"data.{key} {use} data.tasks, or a list of tasks")


class Encoder(Component):
    kind: str = "transformer"
    """`transformer`, `joined`, `glove-cnn`, or `module:Class`."""
    frozen: bool = False
    """Do not train the transformer, and cache its embeddings on disk."""


class Learner(Component):
    kind: str = "proto"
    """One of the learners below, or `module:Class`."""


class Augment(Component):
    kind: str = "eda"
    """One of the augmenters below, or `module:name`. Used by stages whose augmentation temperature
    is above 0."""
    variants: PositiveInt = 4
    """Augmented variants of each original text."""


class Episodes(Section):
    kind: Literal["classes", "triplets", "batch"] = "classes"
    """C-way K-shot episodes, batches of triplets, or plain batches over all classes."""
    shots: PositiveInt = 5
    """K: examples of each class in the support."""
    shot_choices: ShotChoices | None = None
    """Draw each episode's K from these instead, such as `0-1-2-4-8`. At 0 the learner has only the
    classes' descriptions."""
    queries: PositiveInt = 5
    """Queries for each class."""
    max_queries: PositiveInt | None = None
    """Keep at most this many of an episode's queries."""
    max_texts: Annotated[int, Field(ge=2)] | None = None
    """The most texts in an episode. To fit, it first drops classes, down to two, and then
    queries."""
    fill: bool = False
    """An episode of few classes gets more queries, until it has `max_texts`."""
    none_rate: NoneRate = 0.0
    """Add queries from classes outside the episode, until they are this share of all. Their right
    answer is "none of the above"."""
    size: Count = 64
    """Triplets or texts in a batch."""
    per_step: Count | None = None
    """Tasks in one update; by default one for each process."""


class Curriculum(Section):
    enabled: bool = True
    """If false, there is one stage, at the test's ways and without augmentation."""
    ways: Annotated[list[Ways], Field(min_length=1), Listed] | None = None
    """Each stage's class count, such as `10-15-20`; by default the test's ways."""
    schedule: Schedule = "none"
    """How the augmentation temperature changes from stage to stage."""
    temperature: Share = 0.5
    """The schedule's highest augmentation temperature."""
    temperatures: Annotated[list[Share], Field(min_length=1), Listed] | None = None
    """Each stage's augmentation temperature, in place of a schedule."""
    lengths: Annotated[list[Length], Field(min_length=1), Listed] = [1.0]
    """The stages' relative lengths; the last one repeats."""
    advance: Literal["steps", "plateau"] = "steps"
    """A stage ends by step count, or when the validation loss levels off."""
    patience: PositiveInt = 2
    """Validations without a lower loss that make a plateau."""


class Rates(Section):
    kind: Literal["metaclslr", "sgd", "adam", "adamw", "rmsprop", "adadelta"] = "metaclslr"
    """Learned rates, or a fixed optimiser, which ignores the keys from `update` on."""
    initial: PositiveFloat | list[PositiveFloat] | None = None
    """One rate, or one for each layer group. Default: 1e-5 under the bounded policy; otherwise
    7e-3 to 4e-3 for SGD, 1 for Adadelta and 1e-3 for the rest."""
    decay: bool = False
    """Warm the rates up over the first tenth of the steps, then decay them linearly to 0."""
    window: Annotated[int, Field(ge=2, le=10_000)] = 10
    """T: the number of steps between two meta-updates. Each window is one line of the metrics."""
    update: Literal["sgd", "adam"] = "sgd"
    """The update rule that learned rates drive. The bounded policy's default is `adam`."""
    policy: Literal["bounded", "paper"] = "paper"
    """How the layers' rates are learned. If you set neither `initial` nor `update`, and ask for
    neither restarts nor exact gradients, the default is `bounded`."""
    task: bool = True
    """Scale the rates by each task's coefficient."""
    layers: bool = True
    """Learn each layer's rate."""
    mode: Literal["online", "restart"] = "online"
    """Train the learner continuously, or reset its weights for each window as the paper does."""
    gradient: Literal["first-order", "exact"] = "first-order"
    """How the meta-learner's gradient is found."""
    warmup: Share | None = None
    """Share of the steps before the LSTM learns. Default: 0.5 for `restart` without `init`."""
    hidden: Annotated[int, Field(ge=0, le=10_000)] = 100
    """The LSTM's size; 0 learns the rates with no LSTM."""
    meta_rate: PositiveFloat = 0.1
    """About how far a rate's logarithm can move in one window."""
    gamma: NonNegativeFloat = 0.1
    """How much each class beyond the test's ways adds to a task's difficulty."""
    beta: NonNegativeFloat = 0.5
    """The lowest task coefficient."""

    @model_validator(mode="after")
    def _settle_the_policy(self) -> Self:
        """Default to the bounded policy, unless the config sets keys that imply the paper's."""
        given = self.model_fields_set
        if self.kind != "metaclslr" or not self.layers:
            return self
        needs_paper = self.mode == "restart" or self.gradient == "exact"
        if not (needs_paper or self.initial or given & {"policy", "update"}):
            self.policy = "bounded"
        if self.policy == "bounded":
            if needs_paper:
                raise ValueError("restarts and exact gradients need rates.policy=paper")
            if "update" not in given:
                self.update = "adam"
        return self

    def resuming(self, earlier: "Rates") -> "Rates":
        """The rates to resume with. A run whose config names no policy used `paper` with SGD."""
        if self.policy == "bounded" and "policy" not in earlier.model_fields_set:
            return self.model_copy(update={"policy": "paper", "update": "sgd"})
        return self


class Validation(Section):
    every: NonNegativeInt = 200
    """Steps between validations, which use the test's ways and shots; 0 for none."""
    episodes: PositiveInt = 500
    """Episodes in one validation; at most 5 for each of the run's steps."""


class Test(Section):
    ways: Ways = 5
    """C': classes in a test episode; for a collection, the most."""
    shots: NonNegativeInt | None = None
    """Examples of each class in a test episode; by default as in training."""
    shot_choices: ShotChoices | None = None
    """Validate and test a collection at each of these. By default `test.shots`, if that is given,
    or as in training."""
    queries: PositiveInt = 5
    """Queries for each class, or as many as the smallest class can spare."""
    episodes: PositiveInt = 2000
    """Episodes in a test. A collection shares them among its tasks and shots."""
    none_rate: NoneRate | None = None
    """The share of "none" queries in validation and test; by default as in training. A collection
    is scored without them."""
    watch_rows: PositiveInt | None = None
    """Record the accuracy on this many test rows after each window, to compare with papers that
    report its highest value. It never chooses the weights."""


class Config(Section):
    seed: Seed = 0
    """Decides the starting weights, the tasks, the augmentation and the dropout."""
    steps: NonNegativeInt = 1000
    """All updates; the stages scale with it. 0 saves the untrained learner."""
    init: str | None = None
    """An earlier run with the same encoder, whose weights this one starts from."""
    device: str = "auto"
    """`auto`, `cpu`, `cuda`, `cuda:1` or `mps`."""
    tensorboard: bool = False
    """Also write the metrics for TensorBoard, into `tensorboard` in the run's folder."""
    data: Data = Data()
    encoder: Encoder = Encoder()
    learner: Learner = Learner()
    episodes: Episodes = Episodes()
    curriculum: Curriculum = Curriculum()
    augment: Augment = Augment()
    # The default is validated too, so that a dump without defaults still shows which policy is in
    # use.
    rates: Rates = Field({}, validate_default=True)
    validation: Validation = Validation()
    test: Test = Test()

    @property
    def test_shots(self) -> int:
        return self.episodes.shots if self.test.shots is None else self.test.shots

    @property
    def test_none_rate(self) -> float:
        if self.test.none_rate is not None:
            return self.test.none_rate
        return 0.0 if self.data.is_collection or self.data.by_rows else self.episodes.none_rate

    @property
    def train_shot_choices(self) -> list[int]:
        return self.episodes.shot_choices or [self.episodes.shots]

    @property
    def test_shot_choices(self) -> list[int]:
        """The shots at which a collection is scored."""
        usual = self.train_shot_choices if self.test.shots is None else [self.test.shots]
        return self.test.shot_choices or usual

    def test_size(self, ways: int | None, shots: int | None) -> tuple[int, int] | None:
        """A test episode's ways and shots, by default the config's; None to test row by row."""
        if self.data.by_rows and ways is None:
            return None
        return ways or self.test.ways, self.test_shots if shots is None else shots
