"""The commands for meta-training runs: train, test, sweep and report."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from metacl.cli.inputs import LabelsReader
from metacl.cli.options import AsJson, DataDir, NoneLabel, TrustCode
from metacl.cli.terminal import tell, training_progress
from metacl.text import inert

if TYPE_CHECKING:
    from metacl.training.results.result import Conditions
    from metacl.training.scoring import Score


def meta_train(
    config: Annotated[str, Argument(help="A YAML file, or a bundled config's name.")],
    output: Annotated[Path, Option("-o", "--output", help="The run's folder.")],
    overrides: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a key; repeatable.")
    ] = None,
    data_dir: DataDir = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in the folder.")] = False,
) -> None:
    """Train a learner on episodes, and write a run folder."""
    from metacl.training.config.loading import load_config

    settings = load_config(config, overrides or [])

    from metacl.training import meta_train as training

    try:
        with training_progress() as observer:
            run = training.meta_train(settings, output, data_dir, resume, observer)
    except KeyboardInterrupt:
        tell("stopped; run the same command with --resume to continue")
        raise
    print(run.folder)


def meta_test(
    reader: LabelsReader,
    run: Annotated[Path, Argument(help="A run's folder.")],
    data: Annotated[
        Path | None,
        Option(help="A table, a FewRel-format file or a folder of tasks, in place of the run's."),
    ] = None,
    ways: Annotated[int | None, Option(min=2, help="Classes in an episode.")] = None,
    shots: Annotated[int | None, Option(min=0, help="Examples of each class.")] = None,
    episodes: Annotated[int | None, Option(min=1, help="Episodes to average over.")] = None,
    as_json: AsJson = False,
    last: Annotated[bool, Option("--last", help="Use the last weights, not the best.")] = False,
    trust_code: TrustCode = False,
    descriptions: Annotated[
        bool, Option(help="Give the classes' descriptions to a learner that uses them.")
    ] = True,
    none_rate: Annotated[
        float | None,
        Option(metavar="SHARE", help="The share of queries that fit none of the classes."),
    ] = None,
    device: Annotated[
        str | None, Option(help="cpu, cuda, cuda:1 or mps; by default where the run was trained.")
    ] = None,
    data_dir: DataDir = None,
    seed: Annotated[
        int | None, Option(min=0, help="Decides the episodes; by default every run meets the same.")
    ] = None,
    save_episodes: Annotated[
        Path | None, Option(metavar="FILE", help="Write the episodes, with their texts, as JSON.")
    ] = None,
    episodes_from: Annotated[
        Path | None, Option(metavar="FILE", help="Test on the episodes of such a file.")
    ] = None,
) -> None:
    """Give a run's accuracy on unseen classes with its 95% interval, and keep it for `report`."""
    from metacl.data.task_folder import corpus_or_tasks_in
    from metacl.outputs import refuse_overlap
    from metacl.training.runs.run import Run

    if save_episodes:
        refuse_overlap(save_episodes, [data])
    corpus = corpus_or_tasks_in(data, reader.options()) if data else None
    opened = Run(run, trust_code, "last" if last else "best", device, data_dir=data_dir)
    score = opened.test(
        *(corpus, ways, shots, episodes, descriptions, none_rate),
        seed=seed,
        save_episodes=save_episodes,
        episodes_from=episodes_from,
        keep=True,
    )
    assert score.result
    conditions = score.result.conditions
    print(json.dumps(_figures(score, conditions)) if as_json else _in_words(score, conditions))


def _figures(score: "Score", conditions: "Conditions") -> dict[str, Any]:
    figures: dict[str, Any] = {"accuracy": score.accuracy, "ci95": score.ci95}
    if score.accuracy_before is not None:
        figures["accuracy_before"] = score.accuracy_before
    if score.tasks:
        names = "accuracy", "ci95", "loss", "count", "task", "source", "ways", "shots"
        tasks = [{name: getattr(task, name) for name in names} for task in score.tasks]
        return figures | {"episodes": score.count, "shots": score.record()["shots"], "tasks": tasks}
    if not conditions.ways:
        return figures | {"rows": score.count}
    shots = conditions.shots[0] if len(conditions.shots) == 1 else conditions.shots
    figures |= {"ways": conditions.ways, "shots": shots, "episodes": score.count}
    return figures | ({"none_rate": conditions.none_rate} if conditions.none_rate else {})


def _in_words(score: "Score", conditions: "Conditions") -> str:
    lines = []
    if score.tasks:
        lines.append(_task_table(score))
        units = f"episodes, {len(score.by_task())} tasks"
    else:
        units = f"episodes, {conditions}" if conditions.ways else str(conditions)
    interval = f"± {100 * score.ci95:.2f} (95% interval over {score.count:,} {units})"
    lines.append(f"accuracy {score.accuracy:.2%} {interval}")
    if score.accuracy_before is not None:
        lines.append(f"accuracy before adaptation {score.accuracy_before:.2%}")
    return "\n".join(lines)


def _task_table(score: "Score") -> str:
    """A row for each task, and a column for each number of shots."""
    means = {shots: mean.accuracy for shots, mean in score.by_shots().items()}
    rows = [*((inert(name), row) for name, row in score.by_task().items()), ("mean", means)]
    width = max(len(name) for name, _ in rows)
    lines = ["task".ljust(width) + "".join(f"{shots}-shot".rjust(9) for shots in means)]
    for name, row in rows:
        cells = (f"{row[shots]:.1%}" if shots in row else "-" for shots in means)
        lines.append(name.ljust(width) + "".join(cell.rjust(9) for cell in cells))
    return "\n".join(lines)


def sweep(
    sweep: Annotated[Path, Argument(help="A YAML file with the grid.")],
    output: Annotated[Path, Option("-o", "--output", help="The folder for runs and the table.")],
    data_dir: DataDir = None,
    jobs: Annotated[int, Option(min=1, help="Local runs at a time; they share the cores.")] = 1,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster instead.")
    ] = None,
    together: Annotated[
        bool,
        Option(
            "--together", help="Train small runs as one batch; meant for a GPU, untried on one."
        ),
    ] = False,
) -> None:
    """Train and test a grid of configs, overrides and seeds, and write tables of the results."""
    from metacl.training.sweep import run_sweep

    table, failures = run_sweep(sweep, output, data_dir, jobs, ray, tell, together)
    print(table.read_text(encoding="utf-8"), end="")
    if failures:
        tell(f"{failures} run(s) failed; the same command tries those again")
        raise SystemExit(1)


def report(
    reader: LabelsReader,
    folder: Annotated[
        list[Path],
        Argument(metavar="FOLDER...", help="A run, a sweep, several runs, a model, or two."),
    ],
    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            help="By default report.html in the folder, or for several comparison.html here. "
            "For runs, a name that ends in .md, .csv or .tex gets tables of their tests.",
        ),
    ] = None,
    data: Annotated[
        Path | None, Option(help="For models: a labelled file to judge them on.")
    ] = None,
    none_label: NoneLabel = None,
) -> None:
    """Write one self-contained HTML page about a run, a model, or several runs together."""
    from metacl.report import report_file, report_text

    file, rows = report_file(folder, output, data), None
    if data and len(folder) == 2:
        rows = reader.rows(data, folder[1], none_label)
    elif data:
        rows = reader.examples(data, folder[0], none_label, is_test=True)
    with file.writing() as draft:
        draft.write_text(report_text(folder, file.path.suffix, rows), encoding="utf-8")
    print(file.path)
