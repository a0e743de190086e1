"""metacl's int8 beside ONNX Runtime's own quantisers, on BANKING77 with its standard 5-shot file.

Each graph embeds the same test texts on one thread, in turns, and CPU time is counted. A label
must not depend on the batch, so the dynamic quantiser, which takes one scale for a whole pass,
gets one text a pass. An export redoes close texts in fp32; here each quantiser redoes the fewest
texts that give it the same labels as fp32, and `with_redoing` includes that time.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from benchmarks.common import score_once
from benchmarks.serving import banking
from metacl import FewShotClassifier, Predictor
from metacl.encoders.pretrained import MINILM
from metacl.export.onnx_export import export_onnx
from metacl.prediction.embedders.exported import FP32, INT8, Graph

ENCODERS = MINILM, "intfloat/e5-small-v2"
EVERY, TURNS = 2, 4  # every second test row, in four turns
Rows = list[list[int]]


class Samples(quantization.CalibrationDataReader):
    def __init__(self, rows: Rows) -> None:
        self.rows = iter(rows)

    def get_next(self) -> Any:
        ids = np.array([next(self.rows, [])], dtype=np.int64)
        return {"input_ids": ids, "attention_mask": np.ones_like(ids)} if ids.size else None


def contenders(member: Path, samples: Rows) -> dict[str, Callable[[Rows], np.ndarray]]:
    def source() -> Any:
        model = onnx.load(member / FP32)
        del model.graph.value_info[:]
        return model

    # Like ours, these keep weights to 7 bits, which processors without VNNI need.
    options: dict[str, Any] = {
        "op_types_to_quantize": ["MatMul"],
        "per_channel": True,
        "reduce_range": True,
        "extra_options": {"MatMulConstBOnly": True},
    }
    quantization.quantize_dynamic(source(), member / "dynamic.onnx", **options)
    quantization.quantize_static(
        source(),
        member / "static.onnx",
        Samples(samples),
        quantization.QuantFormat.QOperator,
        activation_type=quantization.QuantType.QUInt8,
        **options,
    )
    blockwise = MatMulNBitsQuantizer(source(), bits=8, is_symmetric=True, accuracy_level=4)
    blockwise.process()
    onnx.save(blockwise.model.model, member / "blockwise.onnx")
    dynamic = Graph(member / "dynamic.onnx")
    return {
        "fp32": Graph(member / FP32).run,
        "metacl": Graph(member / INT8, rounds=True).run,
        "dynamic": lambda rows: np.vstack([dynamic.run([row]) for row in rows]),
        "static": Graph(member / "static.onnx", rounds=True).run,
        "blockwise": Graph(member / "blockwise.onnx", rounds=True).run,
    }


def compare(encoder: str, folder: Path) -> dict[str, Any]:
    train = banking("train_5")
    classifier = FewShotClassifier(encoder, steps=0, precision="fp32", device="cpu")
    export_onnx(classifier.fit(train.texts, train.labels).predictor_, folder)
    predictor: Any = Predictor.load(folder)
    (member,), (reader,) = predictor.embedder.members, predictor.embedder.readers
    runs = contenders(member, reader.token_ids(train.texts[::3])[0])
    rows = sorted(reader.token_ids(banking("test").texts[::EVERY])[0], key=len)

    seconds = dict.fromkeys(runs, 0.0)
    vectors: dict[str, list[np.ndarray]] = {name: [] for name in runs}
    for turn in np.array_split(np.arange(len(rows)), TURNS):
        for name, run in runs.items():
            start = time.process_time()
            vectors[name].append(run([rows[number] for number in turn]))
            seconds[name] += time.process_time() - start

    exact = predictor.probabilities(np.vstack(vectors["fp32"])).argmax(1)
    results = {}
    for name in runs:
        probabilities = predictor.probabilities(np.vstack(vectors[name]))
        differs = probabilities.argmax(1) != exact
        margins = predictor.label_space.margins(probabilities)
        redone = (margins <= margins[differs].max(initial=-1)).mean()
        share = seconds[name] / seconds["fp32"]
        results[name] = {
            "time_of_fp32": round(share, 3),
            "agreement": round(1 - differs.mean(), 4),
            "redone": round(redone, 4),
            "with_redoing": round(share + redone, 3),
        }
    return {"texts": len(rows), **results}


if __name__ == "__main__":
    for name in ENCODERS:
        with tempfile.TemporaryDirectory() as work:
            print(name, score_once("quantisation", name, compare, name, Path(work, "onnx")))
