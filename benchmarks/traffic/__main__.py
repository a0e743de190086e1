"""Words on the command line select results. METACL_DATA must hold the `suite` folder."""

import warnings

from benchmarks.common import measure, score_once
from benchmarks.traffic import discovering, drifting, models, none_share, promises
from metacl.errors import MetaclWarning

if __name__ == "__main__":
    warnings.simplefilter("ignore", MetaclWarning)
    # First, because on Linux a new process inherits the peak memory of its parent.
    for count in (100_000, 1_000_000):
        measure("discovering", f"speed/{count}", discovering.large_file, count)
    for tool, methods, package in [
        ("metacl", discovering.by_discover, "scipy"),
        ("bertopic", discovering.by_bertopic, "bertopic"),
    ]:
        for name in discovering.SETS:
            key = f"{tool}/{name}"
            score_once("discovering", key, discovering.agreement, name, methods, package)
    score_once("discovering", "held-out", discovering.held_out)

    for name in promises.SETS:
        score_once("traffic", f"promise/{name}", promises.promises, name)
    for name in models.WITH_NONE:
        score_once("traffic", f"share/{name}", none_share.accuracies, name)
    score_once("traffic", "drift", drifting.alarms)
