"""The three kinds of output: a file, a table and a model. Making one checks its place."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from metacl.outputs.earlier_tables import LabelsElsewhere, refuse_to_lose_labels, remember
from metacl.outputs.overlap import Reads, refuse_overlap
from metacl.storage import PlaceTaken, commit, refuse_unless_writable, scratch
from metacl.store import Origin, SavedModel, save_model, version_of
from metacl.store.archive import manifest_of_zip
from metacl.store.hub import address_of
from metacl.store.places import check_place
from metacl.store.replacing import Replaces
from metacl.tables import check_output, write_table
from metacl.tables.writing import is_stream


class FileOutput:
    """A file that a command writes.

    Args:
        what: the kind of file, such as "an HTML page", for the message.
        is_earlier: whether a file that is there already is of that kind, and so may be replaced.
        usual: as for `refuse_overlap`.
    """

    def __init__(
        self,
        path: Path,
        reads: Reads,
        what: str,
        is_earlier: Callable[[Path], bool],
        usual: Path | None = None,
    ) -> None:
        self.path, self._reads, self._usual = path, list(reads), usual
        self._what, self._is_earlier = what, is_earlier
        self._checked_version: object = None
        self._check()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a place to write the file, with its own name. It is committed after the block."""
        target = self.path.resolve()
        with scratch(target.with_name(self.path.name)) as draft:
            yield draft
            try:
                commit(draft, target, check=self._check)
            except PlaceTaken as taken:
                raise _kept_elsewhere(taken, draft.rename(next(_free_names(self.path)))) from None

    def _check(self) -> None:
        path = self.path
        refuse_overlap(path, self._reads, self._usual)
        if path.exists() and not path.is_file():
            raise PlaceTaken(f"cannot write to {path}: it is not a plain file")
        refuse_unless_writable(path)
        version = version_of(path)
        if version not in (None, self._checked_version) and path.stat().st_size:
            if manifest_of_zip(path):
                raise PlaceTaken(f"cannot write to {path}: it is a model")
            if not self._is_earlier(path):
                raise PlaceTaken(f"{path} already exists, and is not {self._what}; choose another")
        self._checked_version = version


class TableOutput:
    """A table that a command writes, to a file, a pipe or standard output.

    Args:
        elsewhere: the labels that are safe, in the command's input and its model.
        answers: the first column that the command adds to its input's. None for a sheet that
            people fill in.
    """

    def __init__(
        self, path: Path | None, reads: Reads, elsewhere: LabelsElsewhere, answers: str | None
    ) -> None:
        def is_earlier(file: Path) -> bool:
            refuse_to_lose_labels(file, elsewhere, answers)
            return True

        check_output(path)
        self._path, self._file = path, None
        if path and not is_stream(path):
            self._file = FileOutput(path, reads, "an earlier output", is_earlier)

    def write(self, rows: Iterable[Sequence[object]]) -> None:
        if self._file is None:
            write_table(self._path, rows)
            return
        with self._file.writing() as draft:
            write_table(draft, rows)
        remember(self._file.path)


class ModelOutput:
    """A model that a command writes, to a folder, a zip file or the hub.

    Args:
        replaces: which earlier model there may go, if it has the same `kind` of embedder.
    """

    def __init__(
        self,
        place: str | Path,
        reads: Reads,
        replaces: Replaces = "nothing",
        kind: str | None = None,
    ) -> None:
        self.place, self._replaces = place, replaces
        self._address = address_of(place)
        if not self._address:
            refuse_overlap(Path(place), reads)
        check_place(place, kind, replaces)

    def save(
        self, model: SavedModel, texts: bool | None = None, origin: Origin | None = None
    ) -> None:
        """Takes the arguments of `save_model`."""
        try:
            if not self._address:
                refuse_overlap(Path(self.place), ())
            save_model(model, self.place, texts, self._replaces, origin)
        except PlaceTaken as taken:
            beside = Path(self._address.repository.split("/")[1] if self._address else self.place)
            for kept in _free_names(beside):
                with suppress(PlaceTaken):  # a third command has just kept its own work there
                    save_model(model, kept, texts, "nothing", origin)
                    break
            raise _kept_elsewhere(taken, kept) from None


def _free_names(path: Path) -> Iterator[Path]:
    """Those of NAME-2.csv, NAME-3.csv and so on that do not exist."""
    stem, dot, suffixes = path.name.partition(".")
    names = (path.with_name(f"{stem}-{number}{dot}{suffixes}") for number in itertools.count(2))
    return itertools.filterfalse(os.path.lexists, names)


def _kept_elsewhere(taken: PlaceTaken, kept: Path) -> PlaceTaken:
    cause = str(taken).partition("; choose another")[0]
    return PlaceTaken(f"{cause}; that happened while this command ran, so its work is in {kept}")
