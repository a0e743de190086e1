"""A user's own file of labelled texts, as a corpus."""

from pathlib import Path

from metacl.data.corpus import Corpus
from metacl.data.datasets.fewrel import read_relation_names
from metacl.tables import Place, ReadOptions, TextColumns, read_labelled

DESCRIPTIONS_FILE = "pid2name.json"


def read_corpus(
    path: Place,
    text_column: TextColumns = "text",
    label_column: str = "label",
    encoding: str | None = None,
    sheet: str | None = None,
) -> Corpus:
    """Labelled texts from a file in any format, from a folder for each class, or from "-".

    Several text columns are joined. Relations in FewRel's format take their descriptions from a
    pid2name.json beside the file, if there is one.
    """
    given = None if text_column == "text" else text_column
    return corpus_in(path, ReadOptions(given, label_column, encoding, sheet))


def corpus_in(path: Place, options: ReadOptions) -> Corpus:
    corpus, names = Corpus(*read_labelled(path, options)), Path(path).parent / DESCRIPTIONS_FILE
    if corpus.has_spans and names.is_file():
        return corpus.described(read_relation_names(names))
    return corpus
