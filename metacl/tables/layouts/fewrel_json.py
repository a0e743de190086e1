"""FewRel's JSON format, which users' own files of relations may have too."""

from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

from metacl.errors import InputError
from metacl.text import SpannedText


def is_fewrel(content: Any) -> bool:
    """Whether parsed JSON looks like {relation: [{"tokens": ..., "h": ..., "t": ...}, ...]}."""
    groups = content.values() if isinstance(content, dict) else []
    firsts = [rows[0] for rows in groups if isinstance(rows, list) and rows]
    return any(isinstance(row, dict) and "tokens" in row and {"h", "t"} & {*row} for row in firsts)


def fewrel_rows(content: Any, path: Path) -> tuple[list[str], list[str]]:
    """The sentences, with their entities marked, and their relations."""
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
    return texts, labels


def _sentence(row: Mapping[str, Any]) -> SpannedText:
    """The tokens joined by spaces, with the first mention of each entity as its span."""
    tokens = row["tokens"]
    starts = [0, *accumulate(len(token) + 1 for token in tokens)]
    mentions = (row["h"][2][0], row["t"][2][0])
    return SpannedText(" ".join(tokens), [(starts[m[0]], starts[m[-1] + 1] - 1) for m in mentions])
