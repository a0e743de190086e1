"""Trains `general/student` in runs/student, or resumes it, and scores it along the way.

Words on the command line select results, and then nothing is trained.
"""

import sys
from pathlib import Path
from typing import Any

from benchmarks.common import score_once
from benchmarks.student.narrowing import write_narrowed_e5
from benchmarks.student.validation import on_validation
from metacl import load_config, meta_train
from metacl.classifier.presets import E5_SMALL
from metacl.encoders import TransformerEncoder
from metacl.encoders.checkpoints import load_tensors, save_tensors
from metacl.training.builders.instances import build_encoder, build_teacher
from metacl.training.builders.plan import TrainingPlan
from metacl.training.builders.splits import build_splits
from metacl.training.config.components import resolve_config

CONFIG = resolve_config(load_config("general/student"))
RUN, KEPT = Path("runs/student"), Path("runs/student-steps")
SCORED_STEPS = (120, 250, 500, 1000, 1500, 2000, 3000, CONFIG.steps)
PEERS = {
    "the pair": lambda: build_teacher(CONFIG),
    "its MiniLM": lambda: build_teacher(CONFIG).members[0],
    "its e5": lambda: build_teacher(CONFIG).members[1],
    "stock e5": lambda: TransformerEncoder(E5_SMALL, inner_layer=8, max_length=48),
}


def at_step(step: int) -> dict[str, Any]:
    encoder = build_encoder(CONFIG, relations=False)
    if step:
        encoder.load_state_dict(load_tensors(KEPT / f"{step}.safetensors")[0])
    plan = TrainingPlan(CONFIG, build_splits(CONFIG.data, CONFIG.seed))
    episodes = plan.sampler.draw(plan.curriculum.stage, step * CONFIG.episodes.per_step)
    seen = [text for episode in episodes for text in episode.texts]
    return {"texts": len(seen), "distinct": len(set(seen)), "tasks": on_validation(encoder)}


def score_kept_steps() -> None:
    for step in [0, *sorted(int(path.stem) for path in KEPT.glob("*.safetensors"))]:
        score_once("student", f"step {step}", at_step, step)


def keep_and_score(record: dict[str, Any], trainer: Any) -> None:
    if record["step"] in SCORED_STEPS:
        save_tensors(KEPT / f"{record['step']}.safetensors", trainer.learner.encoder.state_dict())
        score_kept_steps()


if __name__ == "__main__":
    first_weights = Path(CONFIG.encoder.model_dump()["model"])
    if not (first_weights / "model.safetensors").exists():
        write_narrowed_e5(first_weights, build_splits(CONFIG.data, CONFIG.seed).train.tasks)
    KEPT.mkdir(parents=True, exist_ok=True)
    for name, peer in PEERS.items():
        score_once("student", name, lambda build: {"tasks": on_validation(build())}, peer)
    score_kept_steps()
    if not sys.argv[1:]:
        meta_train(CONFIG, RUN, resume=True, observer=keep_and_score, progress=True)
