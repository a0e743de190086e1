"""The docs' examples run, and their generated parts are current."""

import configparser
import json
import re
import runpy
import shlex
import shutil
from pathlib import Path
from statistics import fmean

import pytest

import metacl
from benchmarks.tables import filled
from docs.tools import reference
from metacl import load_config
from metacl.training.config.components import resolve_config
from metacl.training.config.loading import read_yaml, validate
from metacl.training.sweep import Sweep

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
RESULTS = ROOT / "docs/results.md"


@pytest.fixture
def checkout(tmp_path, monkeypatch, bert):
    """A working folder like a fresh clone, with a toy standing in for the hub's transformer."""
    from metacl.encoders.pretrained import Pretrained

    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "metacl/data").mkdir(parents=True)
    shutil.copy(ROOT / "metacl/data/demo.tsv", tmp_path / "metacl/data")
    monkeypatch.chdir(tmp_path)
    real = Pretrained.open
    monkeypatch.setattr(Pretrained, "open", lambda name: real(bert))
    return monkeypatch


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def pages_with(language):
    """Each page's blocks in that language. A later block may rely on the earlier ones."""
    found = {page: blocks(page, language) for page in PAGES}
    return [pytest.param(codes, id=name_of(page)) for page, codes in found.items() if codes]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.filterwarnings("ignore::metacl.errors.MetaclWarning")
@pytest.mark.parametrize("codes", pages_with("sh"))
def test_commands(checkout, cli, codes):
    for line in "".join(codes).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "metacl"
        result = cli(*arguments)
        assert (result.code, line) == (0, line), result.err


@pytest.mark.parametrize("codes", pages_with("console"))
def test_commands_that_are_not_run_have_real_names_and_options(codes):
    known = dict(reference.commands())
    for line in re.findall(r"^metacl .*", "".join(codes), re.MULTILINE):
        (command,) = [known[name] for name in known if f"{line} ".startswith(f"{name} ")]
        flags = {flag for each in command.params for flag in each.opts + each.secondary_opts}
        assert {word for word in shlex.split(line, comments=True) if word[0] == "-"} <= flags, line


@pytest.mark.parametrize("codes", pages_with("python"))
def test_python(request, tmp_path, monkeypatch, codes):
    if "learn2learn" in "".join(codes):
        request.getfixturevalue("l2l")
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in codes:
        exec(code, names)


@pytest.mark.parametrize("code", [code for page in PAGES for code in blocks(page, "yaml")], ids=len)
def test_yaml(tmp_path, code):
    path = tmp_path / "example.yaml"
    path.write_text(code)
    if code.startswith("configs:"):
        assert validate(Sweep, read_yaml(path)).seeds
    else:
        data = resolve_config(load_config(path)).data
        assert data.path or data.tasks


def test_the_own_loop_example_finds_a_rate_that_trains():
    names = runpy.run_path(str(ROOT / "examples/own_loop.py"))
    assert fmean(names["losses"][-100:]) < fmean(names["losses"][:10]) / 2


@pytest.mark.filterwarnings("ignore::metacl.errors.MetaclWarning")
def test_the_demo_prints_both_accuracies_and_names_its_reports(checkout, capsys):
    runpy.run_path(str(ROOT / "examples/demo.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert re.search(r"before \d+\.\d% .*\n.*after +\d+\.\d%", printed)
    assert [Path(path).is_file() for path in re.findall("report: (.*)", printed)] == [True, True]


def test_the_notebook_runs_to_its_predictions(checkout, tmp_path):
    checkout.setattr("tempfile.tempdir", str(tmp_path))
    names = {}
    for cell in json.loads((ROOT / "examples/meta_training.ipynb").read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert len(names["predictions"]) == 3
    assert set(names["predictions"]) <= {"food", "service", "price"}


def test_the_generated_pages_are_current():
    wanted = reference.pages() | {RESULTS: filled(RESULTS.read_text())}
    stale = [page.name for page, text in wanted.items() if page.read_text() != text]
    assert stale == [], "run: make docs"


def test_the_reference_has_every_name_that_the_package_or_an_example_offers():
    listed = {f"metacl.{path}" for names in reference.PYTHON_NAMES.values() for path in names}
    offered = {f"metacl.{name}" for name in metacl.__all__}
    code = "".join(code for page in PAGES for code in blocks(page, "python"))
    for module, names in re.findall(r"^from (metacl\S*) import (.*)", code, re.MULTILINE):
        offered |= {f"{module}.{name}" for name in names.split(", ")}
    assert offered - listed == set()


def test_the_readme_repeats_only_figures_of_the_results_page():
    table = (ROOT / "README.md").read_text().partition("## Results")[2].partition("##")[0]
    rows = re.findall(r"results\.md#([\w-]+)\)(.*)", table)
    parts = re.findall(r"^#+ (.*)([^#]*)", RESULTS.read_text(), re.MULTILINE)
    sections = {title.lower().replace(" ", "-"): text for title, text in parts}
    assert rows
    for anchor, row in rows:
        figures = re.findall(r"\d+\.\d+", row)
        assert figures and [f for f in figures if f"| {f} " not in sections[anchor]] == [], row


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_to_files(page):
    """`make site` checks the anchors."""
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_wheel_lists_every_package():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    folders = (path.parent.relative_to(ROOT) for path in ROOT.glob("metacl/**/__init__.py"))
    packages = {".".join(folder.parts) for folder in folders} | {"metacl.configs"}
    assert set(setup["options"]["packages"].split()) == packages
