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

from benchmarks.tables import filled
from metacl import load_config
from metacl.training.config.components import resolve_config
from metacl.training.config.loading import read_yaml, validate
from metacl.training.sweep import Sweep

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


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


def blocks(*languages):
    pattern = rf"```({'|'.join(languages)})\n(.*?)```"
    return [
        pytest.param(code, id=f"{page.name}-{number}")
        for page in PAGES
        for number, (_, code) in enumerate(re.findall(pattern, page.read_text(), re.DOTALL))
    ]


@pytest.mark.filterwarnings("ignore::metacl.errors.MetaclWarning")
@pytest.mark.parametrize("code", blocks("sh"))
def test_commands(checkout, cli, code):
    for line in code.splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "metacl"
        result = cli(*arguments)
        assert (result.code, line) == (0, line), result.err


@pytest.mark.parametrize("code", blocks("python"))
def test_python(request, tmp_path, monkeypatch, code):
    if "learn2learn" in code:
        request.getfixturevalue("l2l")
    monkeypatch.chdir(tmp_path)
    exec(code, {})


@pytest.mark.parametrize("code", blocks("yaml"))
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


def test_the_reference_is_current(capsys):
    runpy.run_path(str(ROOT / "docs/make_reference.py"), run_name="__main__")
    assert capsys.readouterr().out == (ROOT / "docs/reference.md").read_text(), "run: make docs"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_tables_are_current_and_links_lead_somewhere(page):
    text = page.read_text()
    assert filled(text) == text, "run: make docs"
    targets = re.findall(r"\]\((?!http)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_wheel_lists_every_package():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    folders = (path.parent.relative_to(ROOT) for path in ROOT.glob("metacl/**/__init__.py"))
    packages = {".".join(folder.parts) for folder in folders} | {"metacl.configs"}
    assert set(setup["options"]["packages"].split()) == packages
