"""The tables of docs/speed.md."""

from benchmarks.common import stored
from benchmarks.tables.cells import Rows

OURS = ("metacl", "fp32")


def ratios() -> Rows:
    results = stored("speed")
    yield ["work", "peer", "target", "metacl", "in fp32", "metacl, ms", "peer, ms"]
    for study, work, peer, target in [
        ("drawing", "drawing a 20-way 5-shot episode", "learn2learn's `Taskset`", 20),
        ("prototypical", "a PN step, 15-way 5-shot", "a plain PyTorch loop", 2),
        (
            "maml",
            "a second-order Proto-MAML step, 5-way 5-shot",
            "the faster of learn2learn and higher",
            2,
        ),
        ("hypergradient", "10 steps and their hypergradient", "unrolling with higher", 3),
        ("meta_testing", "meta-testing PN on 10,000 episodes", "encoding each episode anew", 30),
        (
            "learned_rates",
            "a step with the paper's learned rates and difficulty",
            "our own SGD step",
            -1.25,
        ),
        ("triplet_update", "a mined triplet update", "a bare PyTorch update", -1.5),
    ]:
        times = results[study]["ms"]
        outside = [ms for name, ms in times.items() if not name.startswith(OURS)]
        cells, peers = [], []
        for ours in ("metacl", "fp32"):
            # A peer that is our own slower path runs at the same precision.
            peers.append(
                min(outside or [ms for n, ms in times.items() if n.startswith(f"{ours} ")])
            )
            ratio = peers[-1] / times.get(ours, times["metacl"])
            cells.append(f"{ratio:.1f}× as fast" if target > 0 else f"{1 / ratio:.2f}× the cost")
        goal = f"{target}×" if target > 0 else f"at most {-target}×"
        yield [
            work,
            peer,
            goal,
            *cells,
            *(f"{ms:.3g}" if ms < 100 else f"{ms:,.0f}" for ms in (times["metacl"], peers[0])),
        ]


def window_memory() -> Rows:
    results = stored("speed")
    yield ["peak GB", "window of 10", "window of 40"]
    for name in ("metacl", "higher"):
        yield [name, *(f"{results[f'memory {name} {t}']['gigabytes']:.2f}" for t in (10, 40))]


def growth() -> Rows:
    yield ["job", "seconds", "peak GB"]
    for name, row in stored("growth").items():
        yield [name, f"{row['seconds']:.1f}", f"{row['gigabytes']:.2f}"]
