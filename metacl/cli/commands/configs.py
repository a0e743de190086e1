"""`metacl configs`."""

from pathlib import Path
from typing import Annotated

import typer

from metacl.errors import InputError

app = typer.Typer(help="List, show and copy the bundled configs.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(help="A bundled config, such as fewrel/proto.")]


@app.command("list")
def list_configs() -> None:
    """List the bundled configs."""
    from metacl.training.config.loading import bundled_names

    print("\n".join(bundled_names()))


@app.command()
def show(name: Name) -> None:
    """Print a config, including the keys of the configs that it extends."""
    print(_standalone(name), end="")


@app.command()
def copy(name: Name, path: Annotated[Path, typer.Argument(help="The file to write.")]) -> None:
    """Copy a config, to edit it."""
    from metacl.storage import write_text

    text = _standalone(name)
    if path.is_dir():
        path /= f"{Path(name).stem}.yaml"
    if path.exists():
        raise InputError(f"{path} already exists")
    write_text(path, text)
    print(path)


def _standalone(name: str) -> str:
    import yaml

    from metacl.training.config.loading import lineage, read_config

    lines = [line for path in lineage(name) for line in path.read_text("utf-8").splitlines(True)]
    comments = "".join(line for line in lines if line.startswith("#"))
    return comments + yaml.safe_dump(read_config(name), sort_keys=False, default_flow_style=None)
