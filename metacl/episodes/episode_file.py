"""Episodes in a JSON file, so that a test can be frozen and shared."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from metacl.data.corpus import Corpus
from metacl.episodes.episode import Episode
from metacl.errors import InputError
from metacl.storage import read_json, write_text
from metacl.text import SpannedText, spans_of

FORMAT_VERSION = 1


class _SpannedText(BaseModel):
    text: str
    spans: list[tuple[int, int]]


class _Episode(BaseModel):
    """`support` and `queries` hold positions in the file's `texts`."""

    classes: Annotated[list[str | bool | int | float], Field(min_length=2)]
    descriptions: list[str | None] | None = None
    support: list[list[NonNegativeInt]]
    queries: Annotated[list[NonNegativeInt], Field(min_length=1)]
    targets: list[NonNegativeInt]
    task: str | None = None
    definition: str | None = None


class _File(BaseModel):
    format: Literal["metacl episodes"]
    texts: list[str | _SpannedText]
    episodes: Annotated[list[_Episode], Field(min_length=1)]


def save_episodes(
    episodes: Iterable[Episode], path: str | Path, scoring: dict[str, Any] | None = None
) -> None:
    """Write episodes with their texts, so that reading them needs no data set.

    `scoring` is for `meta-test`, which notes there how it weighs the queries and the tasks.
    """
    positions: dict[str, int] = {}
    entries = [_entry(episode, positions) for episode in episodes]
    texts = [
        {"text": text, "spans": spans_of(text)} if spans_of(text) else text for text in positions
    ]
    content = {
        "format": "metacl episodes",
        "format_version": FORMAT_VERSION,
        "scoring": scoring,
        "texts": texts,
        "episodes": entries,
    }
    _validated(content, "these episodes cannot be saved")
    write_text(Path(path), json.dumps(content, separators=(",", ":")) + "\n")


def load_episodes(path: str | Path) -> list[Episode]:
    """The episodes that `save_episodes` wrote. Their `rows` are positions in the file's texts."""
    content = read_json(Path(path))
    version = content.get("format_version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}; upgrade metacl to read it")
    file = _validated(content, f"{path} is not a file of episodes")
    texts = [
        text if isinstance(text, str) else SpannedText(text.text, text.spans) for text in file.texts
    ]
    episodes = []
    for number, entry in enumerate(file.episodes):
        if problem := _problem(entry, len(texts)):
            raise InputError(f"episode {number} of {path} {problem}")
        episodes.append(_episode(entry, texts))
    return episodes


def _validated(content: Any, complaint: str) -> _File:
    try:
        return _File.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the content"
        raise InputError(f"{complaint}: {place}: {first['msg']}") from None


def _entry(episode: Episode, positions: dict[str, int]) -> dict[str, Any]:
    """The episode as plain data. Texts that `positions` lacks are added to it."""
    if not all(isinstance(text, str) for text in episode.texts):
        raise InputError("only episodes of texts can be saved in a file; pickle any others")
    rows = np.array([positions.setdefault(text, len(positions)) for text in episode.texts])
    support, queries = np.split(rows, [episode.ways * episode.shots])
    entry = {
        "classes": episode.classes,
        "descriptions": episode.descriptions if any(episode.descriptions) else None,
        "support": support.reshape(episode.ways, episode.shots).tolist(),
        "queries": queries.tolist(),
        "targets": episode.targets.tolist(),
        "task": episode.task,
        "definition": episode.definition,
    }
    return {key: value for key, value in entry.items() if value is not None}


def _problem(entry: _Episode, text_count: int) -> str | None:
    ways = len(entry.classes)
    if len(set(entry.classes)) < ways:
        return "names a class twice"
    if len(entry.support) != ways or len({len(rows) for rows in entry.support}) > 1:
        return "needs equally many support texts for each of its classes"
    if entry.descriptions and len(entry.descriptions) != ways:
        return "needs one description for each class"
    if len(entry.targets) != len(entry.queries) or max(entry.targets) > ways:
        return f"needs one target from 0 to {ways} for each query"
    is_none = [target == ways for target in entry.targets]
    if is_none[0] or is_none != sorted(is_none):
        return 'must have queries of its classes first, and any "none" queries last'
    if max(row for rows in (*entry.support, entry.queries) for row in rows) >= text_count:
        return f"names a text beyond the file's {text_count}"
    return None


def _episode(entry: _Episode, texts: list[str]) -> Episode:
    ways, shots = len(entry.classes), len(entry.support[0])
    rows = [row for part in (*entry.support, entry.queries) for row in part]
    labels = np.concatenate([np.arange(ways).repeat(shots), entry.targets])
    descriptions = zip(entry.classes, entry.descriptions or [], strict=False)
    classes = Corpus.of_classes(entry.classes, {c: words for c, words in descriptions if words})
    return Episode(
        [texts[row] for row in rows],
        torch.from_numpy(labels),
        np.array(rows),
        np.arange(ways),
        classes,
        shots,
        task=entry.task,
        definition=entry.definition,
        none_queries=entry.targets.count(ways),
    )
