"""One self-contained HTML page about a run, a model, or several runs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jinja2

from metacl.data import Corpus
from metacl.errors import InputError
from metacl.labels import TextRow
from metacl.labels.rows import in_words
from metacl.outputs import FileOutput
from metacl.report.gathering import gather, runs_in
from metacl.report.model import describe_model
from metacl.report.one_run import describe_run
from metacl.report.several_runs import describe_comparison
from metacl.report.two_models import describe_two_models
from metacl.store import MANIFEST as MODEL_MANIFEST
from metacl.training.results.comparisons import compare
from metacl.training.results.paper_tables import TABLE_FORMATS, starts_with
from metacl.training.sweep.summary import TABLE


def write_report(
    folder: Path | Sequence[Path],
    output: Path | None = None,
    test: Corpus | list[TextRow] | None = None,
) -> Path:
    """Write the page about a run, a model, a sweep's folder, or several runs and sweeps.

    By default it is report.html in the folder or, for several, comparison.html in the working
    folder. A model is judged on `test`. For runs, an `output` that ends in .md, .csv or .tex gets
    tables of their tests instead.
    """
    folders = [Path(folder)] if isinstance(folder, str | Path) else list(map(Path, folder))
    file = report_file(folders, output and Path(output))
    with file.writing() as draft:
        draft.write_text(report_text(folders, file.path.suffix, test), encoding="utf-8")
    return file.path


def report_file(folders: list[Path], output: Path | None, data: Path | None = None) -> FileOutput:
    """Where the report goes, once that and the folders are checked. `data` is a further input."""
    is_alone = len(folders) == 1
    if not _are_models(folders) and (others := [each for each in folders if not _holds_runs(each)]):
        what = "neither a run nor a model" if is_alone else "no run; compare runs, or two models"
        raise InputError(f"{others[0]} holds {what}")
    usual = folders[0] / "report.html" if is_alone else Path("comparison.html")
    path, reads = output or usual, [*folders, data]
    table_format = TABLE_FORMATS.get(path.suffix.lower())
    if table_format and not _are_models(folders):
        return FileOutput(path, reads, "an earlier table", partial(starts_with, table_format.start))
    return FileOutput(path, reads, "an HTML page", _is_a_page, usual)


def report_text(folders: list[Path], suffix: str, test: Corpus | list[TextRow] | None) -> str:
    """The page or, for runs and a file's ending that names a format of tables, the tables."""
    name = folders[0].resolve().name if len(folders) == 1 else "Comparison"
    if _are_models(folders):
        if len(folders) == 1:
            return _page("model.html", name, describe_model(folders[0], test))
        if not isinstance(test, list):
            raise InputError("two models are compared on a file of texts; give it with --data")
        return _page("two_models.html", name, describe_two_models(folders[0], folders[1], test))
    if test:
        raise InputError("--data is for a model's report; test a run with meta-test")
    if table_format := TABLE_FORMATS.get(suffix.lower()):
        if not (trials := gather(folders).trials):
            raise InputError("these runs have no test results yet; run meta-test on each first")
        return table_format.write(compare(trials))
    if folders == runs_in(folders[0]):
        return _page("run.html", name, describe_run(folders[0]))
    return _page("comparison.html", name, describe_comparison(folders))


def _page(template: str, name: str, content: dict[str, Any]) -> str:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["percent"] = "{:.1%}".format
    pages.filters["answer"] = in_words
    return pages.get_template(template).render(name=name, **content)


def _are_models(folders: list[Path]) -> bool:
    """One model, or an old and a new one."""
    return len(folders) <= 2 and all((folder / MODEL_MANIFEST).is_file() for folder in folders)


def _holds_runs(folder: Path) -> bool:
    return (folder / TABLE).is_file() or any(runs_in(folder))


def _is_a_page(path: Path) -> bool:
    return path.suffix.lower() in (".html", ".htm")
