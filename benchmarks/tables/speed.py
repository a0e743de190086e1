"""The tables of `python -m benchmarks.speed` and `benchmarks.together`."""

from benchmarks.common import stored
from benchmarks.tables.cells import Rows

OURS = ("metacl", "fp32")
# Each study's work, and its peer.
RACES = {
    "drawing": ("drawing 20-way 5-shot episodes, 200 at a time", "learn2learn's `Taskset`"),
    "prototypical": ("a PN step, 15-way 5-shot", "a plain PyTorch loop"),
    "hybrid_attention": ("a PN-HATT step, 15-way 5-shot", "a plain PyTorch loop"),
    "mlman": ("an MLMAN step, 5-way 5-shot with 5 queries", "a plain PyTorch loop"),
    "maml": ("a second-order Proto-MAML step", "MAML in the faster of learn2learn and higher"),
    "hypergradient": ("10 steps and their hypergradient", "unrolling with higher"),
    "meta_testing": ("meta-testing PN on 10,000 episodes", "encoding each episode anew"),
    "learned_rates": ("a step with the paper's learned rates", "our own SGD step"),
    "triplet_update": ("a mined triplet update", "a bare PyTorch update, with no mining"),
}


def ratios() -> Rows:
    yield ["work", "peer", "times as fast", "metacl, ms", "peer, ms"]
    for study, names in RACES.items():
        times = stored("speed")[study]["ms"]
        spans = times["metacl"], _peer(times)
        lead = spans[1] / spans[0]
        shown = (f"{ms:.3g}" if ms < 100 else f"{ms:,.0f}" for ms in spans)
        yield [*names, f"{lead:.1f}" if lead > 2 else f"{lead:.2f}", *shown]


def _peer(times: dict[str, float]) -> float:
    """The fastest peer's time. A peer that is our own slower path runs at the same precision."""
    outside = [ms for name, ms in times.items() if not name.startswith(OURS)]
    return min(outside or [ms for name, ms in times.items() if name.startswith("metacl ")])


def together() -> Rows:
    ways = {"alone": "one at a time", "1 together": "`--together`, one run"}
    ways |= {"18 together": "`--together`, 18 runs"}
    yield ["times as fast as a plain PyTorch loop", *ways.values()]
    for result in stored("together").values():
        times = result["ms"]
        yield [result["device"], *(f"{times['plain'] / times[way]:.1f}" for way in ways)]


def window_memory() -> Rows:
    results = stored("speed")
    yield ["peak GB", "window of 10", "window of 40"]
    for name in ("metacl", "higher"):
        yield [name, *(f"{results[f'memory {name} {t}']['gigabytes']:.2f}" for t in (10, 40))]
