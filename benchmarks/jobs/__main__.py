"""Words on the command line select results."""

from benchmarks.common import measure, score_once
from benchmarks.jobs import accuracy, speed

SEEDS = (0, 1, 2)

if __name__ == "__main__":
    for seed in SEEDS:
        for name in ("hint3_sofmattress", "hint3_curekart"):
            score_once(
                "jobs-none", f"none {name} {seed}", accuracy.none_of_these, name, False, seed
            )
        key = f"labels tuned {seed}"
        score_once("jobs-labels", key, accuracy.several_labels, {"random_state": seed})
    for key, given in {"none clinc150": False, "none clinc150 given": True}.items():
        score_once("jobs-none", f"{key} 0", accuracy.none_of_these, "clinc150", given, 0)
    score_once("jobs-labels", "labels instant", accuracy.several_labels, {"preset": "instant"})
    for peer in ("logistic", "setfit"):
        score_once("jobs-labels", f"peer {peer}", accuracy.several_labels_by_peer, peer)
    for name in accuracy.ZERO_SHOT:
        score_once("jobs-names", f"names {name}", accuracy.no_labels, name)
    for code in accuracy.LANGUAGES:
        key = f"language {code}"
        score_once("jobs-texts", key, accuracy.at_eight_a_class, f"sib200_{code}", 5, 204, {})
    for key, settings in {"long chunks": {}, "long cut": {"max_chunks": 1}}.items():
        score_once("jobs-texts", key, accuracy.at_eight_a_class, "bbc_news", 1, 100, settings)

    measure("jobs-times", "time options", speed.every_option)
    measure("jobs-times", "time rows", speed.every_option, 10_000)
    measure("jobs-times", "time classes", speed.every_option, 1000, 150)
    measure("jobs-times", "time length", speed.every_option, 1000, 15, 10)
    measure("jobs-times", "time multi-label", speed.several_labels)
    measure("jobs-times", "time more multi-label", speed.several_labels, 10)
    measure("jobs-times", "time german", speed.in_german)
