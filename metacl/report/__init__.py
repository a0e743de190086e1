"""One self-contained HTML page about a run, a model, or several runs."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from metacl.data import Corpus
from metacl.errors import InputError
from metacl.labels import TextRow
from metacl.report.model import describe_model, in_words
from metacl.report.one_run import describe_run
from metacl.report.several_runs import describe_comparison, runs_within
from metacl.storage import write_text
from metacl.store import MANIFEST as MODEL_MANIFEST
from metacl.store.migrations.run_configs import MANIFEST as RUN_MANIFEST
from metacl.training.sweep import TABLE


def write_report(
    folder: Path | Sequence[Path],
    output: Path | None = None,
    test: Corpus | list[TextRow] | None = None,
) -> Path:
    """Write the page about a run, a model, a sweep's folder, or several runs and sweeps.

    By default it is report.html in the folder or, for several, comparison.html in the working
    folder. A model is judged on `test`.
    """
    folders = [Path(folder)] if isinstance(folder, str | Path) else list(map(Path, folder))
    first, is_alone = folders[0], len(folders) == 1
    if is_alone and (first / MODEL_MANIFEST).is_file():
        template, content = "model.html", describe_model(first, test)
    elif others := [each for each in folders if not _holds_runs(each)]:
        what = "neither a run nor a model" if is_alone else "no run; only runs can be compared"
        raise InputError(f"{others[0]} holds {what}")
    elif test:
        raise InputError("--data is for a model's report; test a run with meta-test")
    elif is_alone and (first / RUN_MANIFEST).is_file():
        template, content = "run.html", describe_run(first)
    else:
        template, content = "comparison.html", describe_comparison(folders)
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["percent"] = "{:.1%}".format
    pages.filters["answer"] = in_words
    output = output or (first / "report.html" if is_alone else Path("comparison.html"))
    name = first.resolve().name if is_alone else "Comparison"
    write_text(output, pages.get_template(template).render(name=name, **content))
    return output


def _holds_runs(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (RUN_MANIFEST, TABLE)) or any(
        runs_within(folder)
    )
