"""Writes the generated pages of docs/reference, from the commands, the schema and docstrings.

Run it from the project's root with `python -m docs.tools.reference`.
"""

import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer
import yaml

from metacl.cli import app
from metacl.training.config.components import BUILT_IN, options
from metacl.training.config.keys import Config, Rates
from metacl.training.config.section import Section
from metacl.training.sweep import Sweep

FOLDER = Path(__file__).parents[1] / "reference"
# Under each heading, the names that users import from `metacl`. A class lists its public members.
PYTHON_NAMES = {
    "Classifying": {
        "FewShotClassifier": "fit predict predict_proba decision_function top_k explain score "
        "evaluate cross_validate add edit refit save load editing",
        "Predictor": "load classes predict predict_proba top_k explain evaluate save",
        "prediction.Evaluation": "",
        "InputError": "",
    },
    "Heads": {
        "register_head": "",
        "classifier.EmbeddedTask": "",
        "classifier.FittedHead": "",
        "prediction.Calibration": "",
    },
    "Labelling": {"labelling.suggest": "", "labelling.discover": "", "labelling.Group": ""},
    "Monitoring": {
        "traffic.calibrate": "",
        "traffic.compare": "",
        "traffic.Comparison": "is_worse",
        "traffic.drift": "",
        "traffic.Drift": "",
        "labelling.new_topics": "",
        "labelling.Topic": "",
    },
    "Serving": {"serving.create_app": "", "serving.LiveModel": ""},
    "Meta-training": {
        "meta_train": "",
        "load_config": "",
        "Run": "test predict learner metrics",
        "training.scoring.Score": "",
        "training.loop.Trainer": "run",
        "training.observers.scalars": "",
        "training.results.intervals.paired_difference": "",
        "report.write_report": "",
    },
    "Data": {
        "data.Corpus": "from_dataset from_torchtext draw",
        "data.read_corpus": "",
        "data.load_benchmark": "",
        "data.SpannedText": "",
        "data.tasks.Task": "",
    },
    "Episodes": {
        "episodes.Episode": "split loss accuracy",
        "episodes.EpisodeSampler": "draw set_epoch",
        "episodes.TripletSampler": "",
        "episodes.BatchSampler": "",
        "episodes.CollectionSampler": "",
        "episodes.TasksetSampler": "",
        "episodes.Curriculum": "",
        "episodes.Stage": "",
        "episodes.save_episodes": "",
        "episodes.load_episodes": "",
    },
    "Learners and encoders": {
        "Learner": "",
        "Outcome": "of",
        "learners.MetricLearner": "score score_unequal condition",
        "learners.check_learner": "",
        "learners.Prototypical": "",
        "encoders.TransformerEncoder": "",
        "encoders.GloveCNN": "",
    },
    "Learning rates": {
        "LearnedRates": "step",
        "rates.FixedRates": "",
        "TaskDifficulty": "forward",
        "InnerRates": "adapt for_task",
    },
}
_NOTICE = "`make docs` generates this page."
_LISTS = {"Args": "argument", "Attributes": "attribute"}
_LIST = re.compile(rf"^({'|'.join(_LISTS)}):\n((?:    .*\n?)+)", re.MULTILINE)
_LINE_WIDTH = 84


def escaped(text: str) -> str:
    """Markdown would take a `*` or a `<` outside code for markup."""
    return re.sub(r"`[^`]*`|([*<])", lambda m: {"*": r"\*", "<": "&lt;"}.get(m[1], m[0]), text)


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    cells = [[" ".join(escaped(cell).split()).replace("|", r"\|") for cell in row] for row in rows]
    lines = [header, ["---"] * len(header), *cells] if cells else []
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def settings(rows: Iterable[tuple[str, Any, str]]) -> str:
    """A table from each setting's name, default and meaning."""

    def shown(default: Any) -> str:
        if default is None or default is inspect.Parameter.empty:
            return ""
        return f"`{yaml.safe_dump([default], default_flow_style=True).strip()[1:-1]}`"

    cells = ([f"`{name}`", shown(default), meaning] for name, default, meaning in rows)
    return table(["name", "default", "meaning"], cells)


def parts_of(documented: Any) -> tuple[str, dict[str, dict[str, str]]]:
    """A docstring's text, and the entries under its `Args:` and `Attributes:`."""
    doc = inspect.getdoc(documented) or ""
    lists = {
        title: dict(re.findall(r"^    (\w+): (.*(?:\n        .*)*)", entries, re.MULTILINE))
        for title, entries in _LIST.findall(doc)
    }
    return _LIST.sub("", doc).strip(), lists


def commands(group: Any = None, prefix: str = "metacl") -> Iterator[tuple[str, Any]]:
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def commands_page() -> Iterator[str]:
    yield "# Commands"
    yield (
        f"{_NOTICE} `metacl --version` prints the version, and `--install-completion` sets up your "
        "shell. Bad input exits with 2 and one line on standard error."
    )
    for name, command in commands():
        given = [p.name.upper() for p in command.params if p.param_type_name == "argument"]
        yield f"## {' '.join([name, *given])}"
        yield escaped(command.help)
        yield settings(map(_option, command.params))


def _option(each: Any) -> tuple[str, Any, str]:
    is_option = each.param_type_name == "option"
    flags = ", ".join(each.opts + each.secondary_opts) if is_option else each.name.upper()
    is_off = each.default is False and not each.secondary_opts
    meaning = f"{each.help or ''} Required." if is_option and each.required else each.help or ""
    return flags, None if is_off else each.default, meaning


def config_page() -> Iterator[str]:
    yield "# Config keys"
    yield f"{_NOTICE} Set a key in a YAML file, or with `--set KEY=VALUE`."
    yield from _section(Config, "General")
    yield "## Components"
    for role, kinds in BUILT_IN.items():
        for kind, factory in kinds.items():
            text, lists = parts_of(factory)
            meanings = lists.get("Args", {})
            yield f"### {role}.kind: {kind}"
            yield escaped(text)
            yield f"In Python, it is `{factory.__name__}`."
            yield settings(
                (f"{role}.{name}", parameter.default, meanings.get(name, ""))
                for name, parameter in options(factory).items()
            )
    yield from _section(Sweep, "Sweeps")


def _section(section: type[Section], title: str, prefix: str = "") -> Iterator[str]:
    """A table of the section's own keys, and then one for each section within it."""
    fields = section.model_fields
    inner = {
        name: field.annotation
        for name, field in fields.items()
        if inspect.isclass(field.annotation) and issubclass(field.annotation, Section)
    }
    yield f"## {title}"
    # The defaults of some keys follow from those of others.
    defaults = vars(Rates()) if section is Rates else {}
    own = {name: field for name, field in fields.items() if name not in inner}
    yield settings(_key(prefix + n, f, defaults.get(n, f.default)) for n, f in own.items())
    for name, kind in inner.items():
        yield from _section(kind, f"`{name}`", f"{name}.")


def _key(name: str, field: Any, default: Any) -> tuple[str, Any, str]:
    kind = field.annotation
    literal = next((k for k in (kind, *get_args(kind)) if get_origin(k) is Literal), None)
    choices = ", ".join(f"`{choice}`" for choice in get_args(literal))
    is_bare = field.is_required() or name in ("tests", "variants")
    meaning = f"{field.description} One of {choices}." if choices else str(field.description)
    return name, None if is_bare else default, meaning


def python_page() -> Iterator[str]:
    yield "# Python"
    yield f"{_NOTICE} Brackets give a tensor's shape, as in [N, C] for N texts and C classes."
    for title, names in PYTHON_NAMES.items():
        yield f"## {title}"
        for path, members in names.items():
            module, _, name = f"metacl.{path}".rpartition(".")
            found = pkgutil.resolve_name(f"{module}:{name}")
            yield f"### {name}"
            yield from _described(name, found, f"from {module} import {name}\n\n")
            for member in members.split():
                yield f"#### {name}.{member}"
                yield from _described(member, getattr(found, member))


def _described(name: str, documented: Any, imports: str = "") -> Iterator[str]:
    text, lists = parts_of(documented)
    if not text:
        raise ValueError(f"{name} is in the reference, so it needs a docstring")
    # A property and an exception have no call to show.
    is_called = not isinstance(documented, property | cached_property) and not (
        inspect.isclass(documented) and issubclass(documented, Exception)
    )
    if code := (imports + (_call(name, documented) if is_called else "")).strip():
        yield f"```py\n{code}\n```"
    for paragraph in text.split("\n\n"):
        is_code = paragraph.startswith("    ")
        yield f"```py\n{textwrap.dedent(paragraph)}\n```" if is_code else escaped(paragraph)
    for title, entries in lists.items():
        yield table([_LISTS[title], "meaning"], ([f"`{n}`", said] for n, said in entries.items()))


def _call(name: str, function: Any) -> str:
    """The signature without its annotations, wrapped between arguments."""
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in given])
    # A default that is a class or a function would print its address.
    call = name + re.sub(r"=<[^>]*>", "=...", str(bare))
    return textwrap.fill(call, _LINE_WIDTH, subsequent_indent="    ", break_on_hyphens=False)


def pages() -> dict[Path, str]:
    made = {"commands.md": commands_page, "config.md": config_page, "python.md": python_page}
    return {FOLDER / name: "\n\n".join(filter(None, page())) + "\n" for name, page in made.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
