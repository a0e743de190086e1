"""Collections of classification tasks, each with its own classes."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from metacl.data.corpus import Corpus, content_key

# A word is two letters, or one character of a script in which that can be a word.
_WORD = re.compile(r"[^\W\d]{2}|[\u0900-\u0dff\u3040-\u9fff\uac00-\ud7af]")
_BARE_ANSWERS = {"yes", "no", "true", "false"}
_MOST_ANSWERS = 10  # among more classes than this, `yes` is no answer but a kind of text
_ROWS_SEED = 0
# A sentence encoder understands a class's name better inside a sentence than by itself.
NAME_TEMPLATES = ("{}", "This text is about {}.", "This is {}.")


@dataclass(frozen=True)
class Task:
    """One classification problem in a collection, such as the `data` of `meta_train`.

    Attributes:
        source: the data set that it was made from. Tasks of one source may share texts, so they
            are held out together.
        weight: multiplies its chance of being drawn in training.
        definition: what is being asked, in words.
    """

    name: str
    corpus: Corpus
    source: str
    weight: float = 1.0
    definition: str | None = None


class TaskCollection:
    """Tasks, with the parts of `Corpus`'s interface that a run needs. `len` counts rows."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        self.tasks = list(tasks)

    def __len__(self) -> int:
        return sum(len(task.corpus) for task in self.tasks)

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(task.source for task in self.tasks))

    @property
    def texts(self) -> list[str]:
        return [text for task in self.tasks for text in task.corpus.texts]

    @property
    def classes(self) -> list[str]:
        """Each as `task/label`, since one label means different things in different tasks."""
        return [f"{task.name}/{label}" for task in self.tasks for label in task.corpus.classes]

    @property
    def descriptions(self) -> dict[str, str]:
        return {
            f"{task.name}/{label}": words
            for task in self.tasks
            for label, words in task.corpus.descriptions.items()
        }

    @property
    def has_spans(self) -> bool:
        return any(task.corpus.has_spans for task in self.tasks)

    def undescribed(self) -> "TaskCollection":
        return TaskCollection(
            replace(task, corpus=task.corpus.undescribed(), definition=None) for task in self.tasks
        )

    def to_json(self) -> dict[str, Any]:
        return {"tasks": [vars(task) | {"corpus": task.corpus.to_json()} for task in self.tasks]}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "TaskCollection":
        tasks = content["tasks"]
        return cls(Task(**task | {"corpus": Corpus.from_json(task["corpus"])}) for task in tasks)

    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self.to_json(), default=content_key).encode()).hexdigest()


Labelled = Corpus | TaskCollection


def names_in_words(classes: Sequence[Any]) -> dict[Any, str]:
    """The class names that say something by themselves, spelled out: `card_lost` -> `card lost`.

    Left out are codes (`P17`, `3`), names that differ only in digits (`label_1`, `label_2`), and
    a few classes' bare answers (`Yes.`), which mean nothing without their question.
    """
    spelled = {
        label: re.sub(r"[_./\-\s]+|(?<=[a-z])(?=[A-Z])", " ", label).strip()
        for label in classes
        if isinstance(label, str)
    }
    letters = {label: re.sub(r"[\d\s]", "", name) for label, name in spelled.items()}
    uses = Counter(letters.values())
    unwanted = _BARE_ANSWERS if len(classes) <= _MOST_ANSWERS else set()
    return {
        label: name
        for label, name in spelled.items()
        if uses[letters[label]] == 1 and _WORD.search(name) and name.lower() not in unwanted
    }


def described_by_names(corpus: Corpus) -> Corpus:
    """The corpus, with each undescribed class described by its name, if that is words."""
    return corpus.described(names_in_words(corpus.classes) | corpus.descriptions)


def balanced_sample(corpus: Corpus, rows: int) -> Corpus:
    """A fixed sample of at most `rows` rows, taken from each class in turn."""
    if len(corpus) <= rows:
        return corpus
    shuffled = np.random.default_rng(_ROWS_SEED).permutation(len(corpus))
    by_class = shuffled[np.argsort(corpus.class_ids[shuffled], kind="stable")]
    turns = np.concatenate([np.arange(size) for size in corpus.sizes])
    return corpus.take(np.sort(by_class[np.argsort(turns, kind="stable")[:rows]]))
