"""A user's own files: labelled texts as a corpus, and lists of classes."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from metacl.errors import InputError, warn
from metacl.labels.spelling import as_seen
from metacl.tables import Place, ReadOptions, Table, TextColumns, open_table, read_labelled

if TYPE_CHECKING:
    from metacl.data.corpus import Corpus

DESCRIPTIONS_FILE = "pid2name.json"

# A list of classes is often pasted from a document or a chat, with its Markdown.
_MARKUP = re.compile(r"```|~~~|#+ |:?-{3,}:?$")
_BULLET = re.compile(r"^([-*•]|\d+[.)]) ")
_HEADING = re.compile(
    r"(class|label|category|intent|topic|tag)([ _]?names?)?|classes|labels|categories|intents"
    r"|topics|tags|names?|.*:",
    re.IGNORECASE,
)


def read_corpus(
    path: Place,
    text_column: TextColumns = "text",
    label_column: str = "label",
    encoding: str | None = None,
    sheet: str | None = None,
) -> "Corpus":
    """Labelled texts from a file in any format, from a folder for each class, or from "-".

    Several text columns are joined. Relations in FewRel's format take their descriptions from a
    pid2name.json beside the file, if there is one.
    """
    given = None if text_column == "text" else text_column
    return corpus_in(path, ReadOptions(given, label_column, encoding, sheet))


def corpus_in(path: Place, options: ReadOptions) -> "Corpus":
    texts, labels = read_labelled(path, options)

    # These import torch, so a bad file is refused first.
    from metacl.data.corpus import Corpus
    from metacl.data.datasets.fewrel import read_relation_names

    corpus, names = Corpus(texts, labels), Path(path).parent / DESCRIPTIONS_FILE
    if corpus.has_spans and names.is_file():
        return corpus.described(read_relation_names(names))
    return corpus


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
    table = open_table(path, [["label"]], ReadOptions(encoding=encoding), "label")
    classes = {name: words for name, words in _described(table).items() if not _MARKUP.match(name)}
    first = next(iter(classes), "")
    if table.columns == ["label"] and _HEADING.fullmatch(first):
        warn(f"{table.path}: {first!r} was taken as a heading, and not a class")
        del classes[first]
    if all(map(_BULLET.match, classes)):
        classes = {_BULLET.sub("", name): words for name, words in classes.items()}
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
