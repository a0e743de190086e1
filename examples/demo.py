"""Meta-train an encoder, then fit a classifier with it.

The data are the bundled, model-written customer messages. The results go under runs/.
"""

import tempfile
from pathlib import Path

from metacl import FewShotClassifier, load_config, meta_train
from metacl.cli.terminal import plain_failures, training_progress
from metacl.data import load_benchmark
from metacl.report import write_report


def main(folder: Path) -> None:
    config = load_config("demo")
    setting = f"{config.test.ways}-way {config.test_shots}-shot"
    print(f"1. Meta-training all-MiniLM-L6-v2. {setting} accuracy on unseen classes:", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        before = meta_train(load_config("demo", {"steps": 0}), scratch).test()
    print(f"   before {before.accuracy:.1%} ± {100 * before.ci95:.1f}", flush=True)
    with training_progress() as observer:
        run = meta_train(config, folder / "run", observer=observer)
    after = run.test(keep=True)
    print(f"   after  {after.accuracy:.1%} ± {100 * after.ci95:.1f}")
    print(f"   report: {write_report(run.folder)}")

    print("2. Fitting a classifier to 5 examples of each unseen class:", flush=True)
    unseen = load_benchmark("demo").test
    assert unseen is not None
    train, test = unseen.draw(5, seed=0)
    classifier = FewShotClassifier(from_run=run.folder).fit(train.texts, train.labels)
    classifier.save(folder / "model")
    print(f"   accuracy {classifier.score(test.texts, test.labels):.1%} on {len(test)} other texts")
    samples = test.texts[::40]
    for text, [(label, confidence)] in zip(samples, classifier.top_k(samples, 1), strict=True):
        print(f"   {text!r} -> {label} ({confidence:.0%})")
    print(f"   report: {write_report(folder / 'model', test=test)}")


if __name__ == "__main__":
    Path("runs").mkdir(exist_ok=True)
    with plain_failures():
        main(Path(tempfile.mkdtemp(prefix="demo-", dir="runs")))
