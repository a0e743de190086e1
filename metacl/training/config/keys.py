"""The keys of a config. Their docstrings are the reference in docs/."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from metacl.training.config.data_keys import Data
from metacl.training.config.section import (
    Component,
    Count,
    Length,
    Listed,
    NoneRate,
    Section,
    Seed,
    Share,
    ShotChoices,
    Ways,
)

# In runs of the paper's length, neither the task's coefficient nor the LSTM gains anything.
_BOUNDED_DEFAULTS = {"update": "adam", "task": False, "hidden": 0}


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
    schedule: Literal["none", "standard", "two-stage", "gradual", "random", "anti"] = "none"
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
    """The update rule that learned rates drive. Under the paper's policy the default is `sgd`."""
    policy: Literal["bounded", "paper"] = "bounded"
    """How the layers' rates are learned. Restarts and exact gradients need `paper`."""
    task: bool = True
    """Scale the rates by each task's coefficient. Under the paper's policy the default is true."""
    layers: bool = True
    """Learn each layer's rate."""
    mode: Literal["online", "restart"] = "online"
    """Train the learner continuously, or reset its weights for each window as the paper does."""
    gradient: Literal["first-order", "exact"] = "first-order"
    """How the meta-learner's gradient is found."""
    warmup: Share | None = None
    """Share of the steps before the LSTM learns. Default: 0.5 for `restart` without `init`."""
    hidden: Annotated[int, Field(ge=0, le=10_000)] = 100
    """The LSTM's size; 0 is no LSTM. Under the paper's policy the default is 100."""
    meta_rate: PositiveFloat = 0.1
    """About how far a rate's logarithm can move in one window."""
    gamma: NonNegativeFloat = 0.1
    """How much each class beyond the test's ways adds to a task's difficulty."""
    beta: NonNegativeFloat = 0.5
    """The lowest task coefficient."""

    @property
    def are_learned(self) -> bool:
        """Whether the layers' rates are learned, which is what `policy` governs."""
        return self.kind == "metaclslr" and self.layers

    @property
    def rule(self) -> Literal["sgd", "adam", "adamw", "rmsprop", "adadelta"]:
        """The update rule, whether the rates are learned or fixed."""
        return self.update if self.kind == "metaclslr" else self.kind

    @property
    def left_to_the_policy(self) -> set[str]:
        """The keys that were not given, and whose defaults depend on the policy."""
        return _BOUNDED_DEFAULTS.keys() - self.model_fields_set

    @model_validator(mode="after")
    def _fit_the_policy(self) -> Self:
        if self.are_learned and self.policy == "bounded":
            if self.mode == "restart" or self.gradient == "exact":
                raise ValueError("restarts and exact gradients need rates.policy=paper")
            # Not with setattr, which would count them as given.
            vars(self).update({key: _BOUNDED_DEFAULTS[key] for key in self.left_to_the_policy})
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
    rates: Rates = Rates()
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
