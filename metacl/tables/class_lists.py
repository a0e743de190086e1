"""A user's list of classes, with or without their descriptions."""

import re

from metacl.errors import InputError, warn
from metacl.labels.spelling import as_seen
from metacl.tables.opening import open_table
from metacl.tables.source import Place
from metacl.tables.table import MissingColumns, ReadOptions, Table

# A list of classes is often pasted from a document or a chat, with its Markdown.
_MARKUP = re.compile(r"```|~~~|#+ |:?-{3,}:?$")
_BULLET = re.compile(r"^([-*•]|\d+[.)]) ")
_HEADING = re.compile(
    r"(class|label|category|intent|topic|tag)([ _]?names?)?|classes|labels|categories|intents"
    r"|topics|tags|names?|.*:",
    re.IGNORECASE,
)


def read_descriptions(path: Place | None, encoding: str | None = None) -> dict[str, str]:
    """{name: description} from the columns `label` and `description`."""
    if path is None:
        return {}
    table = open_table(path, [["label", "description"]], ReadOptions(encoding=encoding))
    return {name: words for name, words in _described(table).items() if words}


def read_classes(path: Place | None, encoding: str | None = None) -> dict[str, str]:
    """{name: description or ""} from the columns `label` and `description`, or one name a line."""
    if path is None:
        return {}
    try:
        table = open_table(path, [["label"]], ReadOptions(encoding=encoding), "label")
    except MissingColumns as error:
        raise InputError(f"{error}; if each line is one name, put a line 'label' above") from None
    classes = {name: words for name, words in _described(table).items() if not _MARKUP.match(name)}
    first = next(iter(classes), "")
    if table.columns == ["label"] and _HEADING.fullmatch(first):
        warn(f"{table.path}: {first!r} was taken as a heading, and not a class")
        del classes[first]
    if all(map(_BULLET.match, classes)):
        classes = {_BULLET.sub("", name): words for name, words in classes.items()}
    if len(classes) == 1 and (only := next(iter(classes))).count(",") > 1 and not classes[only]:
        raise InputError(
            f"{table.path}: it has the one line {only!r:.60}; give a name on each line"
        )
    if not classes:
        raise InputError(f"{table.path}: it names no class")
    return classes


def _described(table: Table) -> dict[str, str]:
    """The descriptions of rows with the same label are joined."""
    name_at, words_at = table.index("label"), table.find("description")
    classes: dict[str, str] = {}
    for _, cells in table:
        if name := as_seen(cells[name_at]):
            words = "" if words_at is None else cells[words_at].strip()
            classes[name] = f"{classes.get(name, '')} {words}".strip()
    return classes
