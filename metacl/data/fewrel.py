"""FewRel (Han et al., 2018): sentences that state a relation between a head and a tail entity."""

from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from metacl.data.corpus import Corpus
from metacl.data.download import PublicFile, fetch
from metacl.errors import InputError
from metacl.storage import read_json
from metacl.text import SpannedText

_HOME = "https://raw.githubusercontent.com/thunlp/FewRel/master/data"
TRAIN, VALIDATION, NAMES = (
    PublicFile(f"fewrel/{name}.json", f"{_HOME}/{name}.json")
    for name in ("train_wiki", "val_wiki", "pid2name")
)


def load_fewrel(data_dir: Path | None = None) -> Corpus:
    """All 80 public relations, with their names and descriptions."""
    texts, labels = [], []
    for file in (TRAIN, VALIDATION):
        path = fetch(file, data_dir)
        part = parse_fewrel(read_json(path), path)
        texts += part.texts
        labels += part.labels
    return Corpus(texts, labels, read_relation_names(fetch(NAMES, data_dir)))


def read_relation_names(path: Path) -> dict[str, str]:
    """From a file like pid2name.json: {relation: [name, description]}."""
    try:
        entries = TypeAdapter(dict[str, str | list[str]]).validate_python(read_json(path))
    except ValidationError as error:
        raise InputError(f"{path} must map each relation to [name, description]") from error
    return {
        label: words if isinstance(words, str) else ": ".join(words)
        for label, words in entries.items()
    }


def is_fewrel(content: Any) -> bool:
    """Whether parsed JSON looks like {relation: [{"tokens": ..., "h": ..., "t": ...}, ...]}."""
    groups = content.values() if isinstance(content, dict) else []
    firsts = [rows[0] for rows in groups if isinstance(rows, list) and rows]
    return any(isinstance(row, dict) and "tokens" in row and {"h", "t"} & {*row} for row in firsts)


def parse_fewrel(content: Any, path: Path) -> Corpus:
    if not is_fewrel(content):
        raise InputError(f"{path} is not in FewRel's format: {{relation: [{{tokens, h, t}}]}}")
    texts: list[str] = []
    labels = []
    for relation, rows in content.items():
        start = len(texts)
        try:
            for row in rows:
                texts.append(_sentence(row))
                labels.append(relation)
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"{path}: sentence {len(texts) - start + 1} of {relation!r} needs `tokens`, and "
                f"`h` and `t` as [name, id, [[token positions]]] ({error!r})"
            ) from error
    return Corpus(texts, labels)


def _sentence(row: Mapping[str, Any]) -> SpannedText:
    """The tokens joined by spaces, with the first mention of each entity as its span."""
    tokens = row["tokens"]
    starts = [0, *accumulate(len(token) + 1 for token in tokens)]
    mentions = (row["h"][2][0], row["t"][2][0])
    return SpannedText(" ".join(tokens), [(starts[m[0]], starts[m[-1] + 1] - 1) for m in mentions])
