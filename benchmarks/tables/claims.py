"""Each claim of the two papers as a difference in accuracy, and whether it held."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import fmean

from benchmarks.tables import metaclslr
from benchmarks.tables.cells import PUBLISHED, Cell, Rows, cells, gains, signed
from benchmarks.tables.metaclslr import HATT, OPTIMISERS, PAIRS, five_way
from benchmarks.tables.triplets import SETS, SHORT_SETS, TECHNIQUES, main_run, run
from metacl.training.results.intervals import half_interval


@dataclass(frozen=True)
class Claim:
    """`differences` has one for each seed and data set; `published` is in points."""

    sentence: str
    differences: list[float]
    published: float | None = None

    @property
    def verdict(self) -> str:
        mean = fmean(self.differences)
        if len(self.differences) < 2 or abs(mean) <= half_interval(self.differences):
            return "within noise"
        return "held" if mean > 0 else "failed"


def _pooled(pairs: Iterable[tuple[Cell, Cell]]) -> list[float]:
    return [gain for better, worse in pairs for gain in gains([better], [worse])]


def of_metaclslr() -> Iterator[Claim]:
    paper = {setting: fmean(figures) for setting, figures in PUBLISHED[HATT].items()}
    for sentence, better, worse in [
        ("The curriculum helps.", "curriculum", "plain"),
        ("Rates for each task help.", "task rate", "plain"),
        ("Rates for each layer help.", "layer rates", "plain"),
        ("Layer rates help more than task rates.", "layer rates", "task rate"),
        ("The rates help more than the curriculum.", "both rates", "curriculum"),
        ("All three together help PN-HATT.", "everything", "plain"),
    ]:
        ours = gains(cells("ablation", better), cells("ablation", worse))
        yield Claim(sentence, ours, paper[better] - paper[worse])

    learned, claimed = five_way("both rates"), fmean(PUBLISHED[HATT]["both rates"][:2])
    for name in OPTIMISERS[1:]:
        ours = gains(learned, cells("optimisers", f"{name} default"))
        published = claimed - fmean(PUBLISHED["optimisers"][name])
        yield Claim(f"Learned rates beat {name} at its default.", ours, published)
    best = max(map(metaclslr.tuned, OPTIMISERS), key=lambda own: sum(c.validation for c in own))
    yield Claim("Learned rates beat the best tuned optimiser.", gains(learned, best))

    middle, paper = five_way("everything") + five_way("15-20-25"), PUBLISHED["curricula"]
    for ways in ("5-10-15", "20-25-30"):
        published = fmean(paper["10-15-20"] + paper["15-20-25"]) - fmean(paper[ways])
        ours = gains(middle, five_way(ways) * 2)
        yield Claim(f"The two middle curricula beat {ways}.", ours, published)

    for sentence, better, worse in [
        ("Rising ways beat a fixed count at their mean.", "curriculum", "fixed at 15 ways"),
        ("Rising ways beat falling ones.", "curriculum", "reversed"),
        ("The LSTM beats one learned number for each layer.", "everything", "no LSTM"),
        ("Algorithm 1, with restarts, beats plain training.", "faithful", "plain"),
        ("Keeping the learner beats restarts.", "exact gradients", "faithful"),
        ("Exact gradients beat first-order ones.", "exact gradients", "everything"),
    ]:
        yield Claim(sentence, gains(cells("controls", better), cells("controls", worse)))

    # BERT has one seed a data set, so its three are taken together.
    others = [name for name in PAIRS if not name.endswith(("BERT", "PN-HATT"))]
    for part in [*others, "BERT"]:
        own = [pair for name, pair in PAIRS.items() if name.endswith(part)]
        ours = [g for s, c in own for g in gains(cells(s, "everything", c), cells(s, "plain", c))]
        claims = [fmean(PUBLISHED[c]["everything"]) - fmean(PUBLISHED[c]["plain"]) for _, c in own]
        yield Claim(f"MetaCLSLR helps {' on '.join(part.split(', ')[::-1])}.", ours, fmean(claims))
    ours = gains(cells("mlman", "bounded policy"), cells("mlman", "everything"))
    yield Claim("Our bounded policy beats the paper's on MLMAN.", ours)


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

    equal = [run("schedules", "equal updates", data, "gradual") for data in SHORT_SETS]
    standard = [main_run("hard", data, "standard") for data in SHORT_SETS]
    yield Claim("It does so with equal updates too.", _pooled(zip(equal, standard, strict=True)))
    for rival, name in {"random": "a random schedule", "anti": "its reverse"}.items():
        pairs = (
            (run("schedules", "gradual", d, "gradual"), run("schedules", rival, d, "gradual"))
            for d in SHORT_SETS
        )
        published = fmean(PUBLISHED["schedules"]["gradual"]) - fmean(PUBLISHED["schedules"][rival])
        yield Claim(f"Gradual beats {name}.", _pooled(pairs), published)

    hot = [f"curriculum.temperature={temperature}" for temperature in (0.4, 0.5)]
    yield Claim("Two stages win at high temperatures.", _two_stage_gains("temperatures", hot))
    yield Claim("Two stages win over four techniques.", _two_stage_gains("techniques", TECHNIQUES))
    sizes = [f"data.rows_per_class={rows}" for rows in (3, 5, 10, 20)]
    pairs = ((run("sizes", n, "huff", "gradual"), run("sizes", n, "huff", "none")) for n in sizes)
    yield Claim("Gradual beats none over four sizes.", _pooled(pairs))


def _two_stage_gains(study: str, settings: list[str]) -> list[float]:
    def runs(data: str, schedule: str) -> list[Cell]:
        return [run(study, setting, data, schedule) for setting in settings]

    return [g for d in SHORT_SETS for g in gains(runs(d, "two-stage"), runs(d, "standard"))]


def _table(claims: Iterable[Claim]) -> Rows:
    yield ["claim", "verdict", "our gain", "pairs", "the paper's"]
    for claim in claims:
        published = "" if claim.published is None else f"{claim.published:+.1f}"
        ours = signed(claim.differences), len(claim.differences)
        yield [claim.sentence, f"**{claim.verdict}**", *ours, published]


def first_paper() -> Rows:
    return _table(of_metaclslr())


def second_paper() -> Rows:
    return _table(of_triplets())
