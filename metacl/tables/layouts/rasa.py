"""Rasa's NLU data, in YAML, JSON or Markdown. Synonyms, lookups and stories are no examples."""

import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from metacl.errors import InputError
from metacl.tables import limits
from metacl.tables.source import format_suffix
from metacl.tables.table import Row, Table
from metacl.tables.textfile import TextFile

YAML_SUFFIXES = (".yml", ".yaml")
_NLU_KEY = re.compile(r"^nlu:(?:\s|#.*+)*+- \w+:", re.MULTILINE)
_YAML_KEY = re.compile(r"(?:\s|#.*+|---)*+(version|responses|intents|stories|rules):\s")
_INTENT_SECTION = re.compile(r"^## ?intent:(.+)((?:\n(?!##).*+)*+)", re.MULTILINE)
_COMMENT = re.compile(r"<!--(?:(?!<!--|-->).)*+-->", re.DOTALL)
_OTHER_BULLET = re.compile(r"^[ \t]*+[*+]", re.MULTILINE)
# [words](entity), [words]{"entity": ...} or [words][{"entity": ...}, ...]
_ENTITY = re.compile(r"\[([^\[\]]+)\](\([^()]*\)|\{[^{}]*\}|\[\{[^\[\]]*\}\])")


def json_records(document: dict[str, Any]) -> list[Any] | None:
    data = document.get("rasa_nlu_data")
    examples = data.get("common_examples") if isinstance(data, dict) else None
    if not (isinstance(examples, list) and all(isinstance(each, dict) for each in examples)):
        return None
    return [{"text": each.get("text"), "label": each.get("intent")} for each in examples]


def is_nlu_yaml(text: str) -> bool:
    return bool(_NLU_KEY.search(text))


def open_nlu(file: TextFile, head: str) -> Table | None:
    # The key may come after a long section of responses.
    is_yaml = is_nlu_yaml(head) or (
        format_suffix(file.path) in YAML_SUFFIXES and _YAML_KEY.match(head)
    )
    if not (is_yaml or _INTENT_SECTION.search(head)):
        return None
    import yaml

    file.source.refuse_past(limits.RASA_BYTES, limits.RASA_NODES)
    text = "".join(file.pieces(by_line=False))
    try:
        if is_yaml:
            # The base loader keeps an intent that is called `no` or `007` as it is spelled.
            items = yaml.load(text, yaml.BaseLoader).get("nlu")
            if items is None:
                raise InputError(f"{file.path}: not Rasa's NLU data, as it has no key 'nlu'")
        else:
            sections = _INTENT_SECTION.findall(_OTHER_BULLET.sub("-", _COMMENT.sub("", text)))
            items = [{"intent": name, "examples": lines} for name, lines in sections]
        examples = list(_examples(items, file.path))
    except (yaml.YAMLError, RecursionError, AttributeError, LookupError, TypeError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{file.path}: not Rasa's NLU data: {cause!r:.300}") from None
    return Table(file.path, ["text", "label"], lambda: map(Row, count(1), examples), "example")


def _examples(items: list[dict[str, Any]], path: Path) -> Iterator[list[str]]:
    """An intent's examples are a block of lines that start with a dash, or a list of objects."""
    size = 0
    for item in items:
        given = item.get("examples", "") if "intent" in item else ""
        if isinstance(given, str):
            lines = (line.strip() for line in given.splitlines())
            given = [line[1:] for line in lines if line.startswith("-")]
        for example in given:
            text = example if isinstance(example, str) else example["text"]
            size += len(text) + 3
            limits.RASA_BYTES.check(size, path)  # YAML's aliases can repeat examples without end
            yield [_ENTITY.sub(r"\1", text).strip(), item["intent"].strip()]
