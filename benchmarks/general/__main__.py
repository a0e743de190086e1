"""Words on the command line select results. The runs of the ablations go in runs/general."""

from pathlib import Path
from typing import Any

from benchmarks.common import measure, score_once
from benchmarks.general import frozen, timed
from benchmarks.general.sets import DRAWS, INTENTS, SIX
from metacl import load_config, meta_train
from metacl.classifier.presets import E5_SMALL
from metacl.classifier.start import Start, plain_gate
from metacl.encoders.pretrained import MINILM

FOLDER = Path("runs/general")
# The ablations train on less than the shipped start, so that two cores can afford eight runs.
SHORTER = {"adapter": {"steps": 120}, "gate": {"steps": 1500, "data.rows_per_task": 200}}
CONTENDERS: dict[str, dict[str, Any]] = {
    "minilm blend": {"encoder": MINILM, "start": "plain"},
    "minilm gate": {"encoder": MINILM},
    "e5 gate": {"encoder": E5_SMALL, "only": "gate"},
    "fast plain": {"start": "plain"},
    "fast gate": {"only": "gate"},
    "fast adapter": {"only": "adapter"},
    "fast general": {},
}
ABLATIONS: dict[str, dict[str, Any]] = {
    "all sources, the curriculum and AdamW": {},
    "10 sources": {"data.train_sources": 10},
    "no curriculum": {"curriculum.ways": None, "curriculum.lengths": [1]},
    "learned rates": {"rates.kind": "metaclslr", "rates.policy": "paper", "rates.update": "adam"},
}


def contender(study: Any, settings: dict[str, Any]) -> dict[str, Any]:
    settings = dict(settings)
    if only := settings.pop("only", None):
        general = Start.open("general")
        settings["start"] = FOLDER / f"only-{only}.safetensors"
        half = Start(general.gate) if only == "gate" else Start(plain_gate(), general.adapter)
        half.save(settings["start"])
    return study(settings)


def ablation(part: str, name: str) -> dict[str, Any]:
    """Train one part of the start with one thing changed, and score a start of that part alone."""
    config, changes = f"general/{part}", SHORTER[part] | ABLATIONS[name]
    if "curriculum.ways" in changes:
        changes["curriculum.ways"] = load_config(config).curriculum.ways[-1:]
    folder = FOLDER / f"{part}-{name.replace(' ', '-')}"
    run = meta_train(load_config(config, changes), folder, resume=True)
    Start.from_runs([run]).save(path := folder.with_suffix(".safetensors"))
    return frozen.on_held_out({"start": path})


if __name__ == "__main__":
    for name, settings in CONTENDERS.items():
        score_once("general", f"held-out {name}", contender, frozen.on_held_out, settings)
    for name, settings in (CONTENDERS | {"best general": {"preset": "best"}}).items():
        score_once("general", f"six {name}", contender, frozen.on_six, settings)
    for name in SIX:
        score_once("general-setfit", f"setfit {name}", timed.setfit_on, name)
        for draw in DRAWS:
            score_once("general-64", f"64 a class {name} {draw}", timed.at_64_a_class, name, draw)
    for part in ("gate", "adapter"):
        for name in ABLATIONS:
            score_once("general-ablations", f"ablate {part} {name}", ablation, part, name)

    fits = {"fast": {}, "plain": {"start": "plain"}, "best": {"preset": "best"}}
    for name, settings in (fits | {"prototypes": {"head": "prototypes"}}).items():
        for data in INTENTS:
            score_once("general-fits", f"score {data} {name}", timed.on_intents, data, settings)

    measure("general-times", "time prototypes", timed.cost, {"head": "prototypes"})
    measure("general-times", "time fast", timed.cost, {})
    measure("general-times", "time fast 1000", timed.cost, {}, True)
    measure("general-times", "time best 1000", timed.cost, {"preset": "best"}, True)
    measure("general-times", "time setfit", timed.setfit_time)
