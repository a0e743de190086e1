"""The commands that `metacl install` runs. None of them is really run."""

import subprocess
import sys
from importlib import import_module, metadata

import pytest

from metacl.errors import InputError

module = import_module("metacl.cli.commands.install")


def commands_run(monkeypatch, has_pip, uv=None, failing=()):
    commands = []

    def run(command, check):
        commands.append(" ".join(command).replace(sys.executable, "python"))
        return subprocess.CompletedProcess(command, any(word in command for word in failing))

    monkeypatch.setattr(module.subprocess, "run", run)
    monkeypatch.setattr(module.shutil, "which", lambda name: uv)
    monkeypatch.setattr(module, "find_spec", lambda name: has_pip or None)
    module.install("tensorboard")
    return commands


@pytest.mark.parametrize(
    ("environment", "first"),
    [
        ({"has_pip": True}, []),
        ({"has_pip": False}, ["python -m ensurepip"]),
        ({"has_pip": False, "uv": "uv"}, ["uv pip install --python python pip"]),
    ],
)
def test_a_missing_pip_is_added_and_pytorch_is_kept(monkeypatch, environment, first):
    install = f"python -m pip install tensorboard torch=={metadata.version('torch')}"
    assert commands_run(monkeypatch, **environment) == [*first, install]


def test_an_environment_without_pytorch_stays_without_it(monkeypatch):
    monkeypatch.setattr(module.metadata, "distributions", lambda name: [])
    assert commands_run(monkeypatch, has_pip=True) == ["python -m pip install tensorboard"]


def test_an_environment_that_cannot_get_pip_is_named(monkeypatch):
    with pytest.raises(InputError, match="has no pip"):
        commands_run(monkeypatch, has_pip=False, uv="uv", failing=["uv", "ensurepip"])
