"""Each claim of the two papers as a difference in accuracy."""

from collections.abc import Iterable, Iterator
from statistics import fmean

from benchmarks.tables.cells import PUBLISHED, Cell, Rows, gains
from benchmarks.tables.metaclslr import (
    HATT,
    OPTIMISERS,
    READINGS,
    TOPICS,
    by_seed,
    fewrel_runs,
    runs_of,
)
from benchmarks.tables.triplets import SETS, main_run, run
from benchmarks.tables.verdicts import Claim, shared_noise, verdicts


def _pooled(pairs: Iterable[tuple[Cell, Cell]]) -> list[float]:
    return [gain for better, worse in pairs for gain in gains([better], [worse])]


def on_fewrel() -> Iterator[Claim]:
    paper = {setting: fmean(figures) for setting, figures in PUBLISHED[HATT].items()}
    runs = fewrel_runs()
    noise = shared_noise([by_seed(own) for name, own in runs.items() if name != "untrained"])
    for sentence, better, worse in [
        ("The curriculum helps.", "curriculum", "plain"),
        ("Rates for each task help.", "task rate", "plain"),
        ("Rates for each layer help.", "layer rates", "plain"),
        ("Layer rates help more than task rates.", "layer rates", "task rate"),
        ("The rates help more than the curriculum.", "both rates", "curriculum"),
        ("All three together help.", "everything", "plain"),
        ("The rates add to the curriculum.", "everything", "curriculum"),
        ("Rising ways beat a fixed count at their mean.", "curriculum", "fixed at 15 ways"),
        ("Rising ways beat falling ones.", "curriculum", "reversed"),
        ("The LSTM beats one learned number for each layer.", "both rates", "no LSTM"),
        ("Our bounded policy beats tuned SGD.", "bounded policy", "plain"),
    ]:
        published = paper[better] - paper[worse] if {better, worse} <= paper.keys() else None
        yield Claim(sentence, gains(runs[better], runs[worse]), published, noise)

    for name in OPTIMISERS:  # the paper compares these in its two 5-way tests alone
        published = fmean(PUBLISHED[HATT]["both rates"][:2]) - fmean(PUBLISHED["optimisers"][name])
        ours = gains(runs["both rates"], runs[name])
        yield Claim(f"The rates beat tuned {name}.", ours, published, noise)

    runs["10-15-20"], curricula = runs["everything"], PUBLISHED["curricula"]
    sides = [("10-15-20", "5-10-15"), ("15-20-25", "20-25-30")]
    ours = [gain for middle, end in sides for gain in gains(runs[middle], runs[end])]
    published = fmean(fmean(curricula[middle]) - fmean(curricula[end]) for middle, end in sides)
    yield Claim(
        "The two middle curricula beat the easiest and the hardest.", ours, published, noise
    )


def on_topics() -> Iterator[Claim]:
    def published(config: str) -> float:
        return fmean(PUBLISHED[config]["everything"]) - fmean(PUBLISHED[config]["plain"])

    for data, name in TOPICS.items():
        runs = runs_of(data)
        ours = gains(runs["everything"], runs["plain"])
        yield Claim(f"All three help PN on {name}.", ours, published(f"paper/{data}/proto"))

    for data, name in TOPICS.items():
        runs = runs_of(f"{data}-maml")
        noise = shared_noise([by_seed(runs[setting]) for setting in ("plain", *READINGS)])
        for reading in READINGS:
            sentence = f"With {reading}, they help MAML on {name}."
            ours = gains(runs[reading], runs["plain"])
            yield Claim(sentence, ours, published(f"paper/{data}/maml"), noise)


def of_triplets() -> Iterator[Claim]:
    for sentence, *sides in [
        ("Random triplets beat cross-entropy.", ("random", "none"), ("cross-entropy", "none")),
        ("Under gradual, hard negatives beat random.", ("hard", "gradual"), ("random", "gradual")),
        ("Augmentation helps.", ("hard", "standard"), ("hard", "none")),
        ("Two stages beat standard augmentation.", ("hard", "two-stage"), ("hard", "standard")),
        ("Gradual beats standard augmentation.", ("hard", "gradual"), ("hard", "standard")),
    ]:
        (loss, schedule), (rival_loss, rival) = sides
        pairs = ((main_run(loss, d, schedule), main_run(rival_loss, d, rival)) for d in SETS)
        better, worse = (fmean(PUBLISHED["triplets"][kind][plan]) for kind, plan in sides)
        yield Claim(sentence, _pooled(pairs), better - worse)

    equal = [run("schedules", "equal updates", data, "gradual") for data in SETS]
    standard = [main_run("hard", data, "standard") for data in SETS]
    yield Claim("It does so with equal updates too.", _pooled(zip(equal, standard, strict=True)))
    for rival, name in {"random": "a random schedule", "anti": "its reverse"}.items():
        pairs = (
            (run("schedules", "gradual", d, "gradual"), run("schedules", rival, d, "gradual"))
            for d in SETS
        )
        published = fmean(PUBLISHED["schedules"]["gradual"]) - fmean(PUBLISHED["schedules"][rival])
        yield Claim(f"Gradual beats {name}.", _pooled(pairs), published)

    ours = [g for d in SETS for g in gains(_hot_runs(d, "two-stage"), _hot_runs(d, "standard"))]
    yield Claim("Two stages win at high temperatures.", ours)


def _hot_runs(data: str, schedule: str) -> list[Cell]:
    settings = (f"curriculum.temperature={temperature}" for temperature in (0.4, 0.5))
    return [run("temperatures", setting, data, schedule) for setting in settings]


def first_paper() -> Rows:
    return verdicts([*on_fewrel(), *on_topics()])


def second_paper() -> Rows:
    return verdicts(of_triplets())
