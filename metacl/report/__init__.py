"""One self-contained HTML page about a run or a model."""

from pathlib import Path

import jinja2

from metacl.data import Corpus
from metacl.errors import InputError
from metacl.prediction.folder import MANIFEST as MODEL_MANIFEST
from metacl.report.model import describe_model
from metacl.report.run import describe_run
from metacl.storage import write_text
from metacl.training.run import MANIFEST as RUN_MANIFEST


def write_report(folder: Path, output: Path | None = None, test: Corpus | None = None) -> Path:
    """Write the page, by default as report.html in the folder. A model is judged on `test`."""
    if (folder / MODEL_MANIFEST).is_file():
        template, content = "model.html", describe_model(folder, test)
    elif not (folder / RUN_MANIFEST).is_file():
        raise InputError(f"{folder} holds neither a run nor a model")
    elif test:
        raise InputError("--data is for a model's report; test a run with meta-test")
    else:
        template, content = "run.html", describe_run(folder)
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["percent"] = "{:.1%}".format
    output = output or folder / "report.html"
    write_text(output, pages.get_template(template).render(name=folder.resolve().name, **content))
    return output
