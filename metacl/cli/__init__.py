"""The `metacl` command: arguments and messages only. Model libraries load when a command runs."""

from typing import Annotated

import typer

from metacl.cli.commands import configs, deploy, edit, evaluate, fit, label, predict, runs, watching
from metacl.cli.commands.discover import discover
from metacl.cli.commands.install import install
from metacl.cli.inputs import with_reader_options
from metacl.cli.terminal import plain_failures
from metacl.version import __version__

app = typer.Typer(
    help="Few-shot text classification and meta-learning.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    fit.fit,
    predict.predict,
    evaluate.evaluate,
    watching.calibrate,
    watching.compare,
    watching.drift,
    edit.add,
    edit.edit,
    edit.refit,
    discover,
    label.suggest,
    label.label,
    deploy.export,
    deploy.distil,
    deploy.share,
    deploy.serve,
    runs.meta_train,
    runs.meta_test,
    fit.make_start,
    runs.sweep,
    runs.report,
    install,
):
    app.command()(with_reader_options(command))
app.add_typer(configs.app, name="configs")


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(f"metacl {__version__}")
        raise typer.Exit


def main(arguments: list[str] | None = None) -> None:
    with plain_failures():
        raise SystemExit(app(arguments, prog_name="metacl", standalone_mode=False))
