"""The embedder of an exported model, on ONNX Runtime."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from metacl.errors import require
from metacl.reading import Embedded, TextReader
from metacl.storage import read_json, reading

DESCRIPTION = "graphs.json"
FP32, INT8 = "fp32.onnx", "int8.onnx"
_TOKENS_PER_PASS = 256  # few enough for a pass to stay in the processor's cache
_LEAST_FILL = 0.7  # a text shorter than this share of a pass's longest starts a new pass


class Graph:
    """An ONNX graph from `input_ids` and `attention_mask` [N, L] to one row a text.

    A pass runs on one thread, and passes run side by side. For short texts that is faster than
    sharing each pass out among threads.

    Args:
        rounds: whether the graph is quantised to int8. That magnifies any change in the order of a
            sum, so such a graph's texts are never padded, and each gives the same result in any
            batch.
        rarely_used: leave the weights in their mapped file, where they take no memory until used.
    """

    def __init__(self, path: Path, rounds: bool = False, rarely_used: bool = False) -> None:
        self._least_fill = 1.0 if rounds else _LEAST_FILL
        runtime = require("onnxruntime", "onnx")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        # Silence the log, since errors are also raised as exceptions.
        options.log_severity_level = 4
        options.add_session_config_entry("session.disable_prepacking", str(int(rarely_used)))
        with reading(path):
            self._session = runtime.InferenceSession(
                path,
                options,
                providers=["CPUExecutionProvider"],
                # On a CPU that fused operator is slower than the two that it replaces.
                disabled_optimizers=["SkipLayerNormFusion"],
            )
        self.width: int = self._session.get_outputs()[0].shape[1]

    def run(self, rows: Sequence[list[int]]) -> np.ndarray:
        """[N, width] for each text's token ids."""
        passes = self._passes([len(ids) for ids in rows])
        outputs = np.empty((len(rows), self.width), dtype=np.float32)

        def run_pass(numbers: list[int]) -> None:
            ids = np.zeros((len(numbers), len(rows[numbers[0]])), dtype=np.int64)
            mask = np.zeros_like(ids)
            for place, number in enumerate(numbers):
                ids[place, : len(rows[number])] = rows[number]
                mask[place, : len(rows[number])] = 1
            (outputs[numbers],) = self._session.run(
                None, {"input_ids": ids, "attention_mask": mask}
            )

        with ThreadPoolExecutor(_thread_count()) as threads:
            list((threads.map if len(passes) > 1 else map)(run_pass, passes))
        return outputs

    def _passes(self, lengths: list[int]) -> list[list[int]]:
        """Group the texts' positions into passes of similar length, longest first."""
        passes: list[list[int]] = []
        width = room = 0
        for number in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
            if room <= 0 or lengths[number] < self._least_fill * width:
                passes.append([])
                width, room = lengths[number], _TOKENS_PER_PASS // lengths[number]
            passes[-1].append(number)
            room -= 1
        return passes


def _thread_count() -> int:
    """As for PyTorch and NumPy: $OMP_NUM_THREADS, or else one for each processor."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(setting)) if setting.isdecimal() else os.cpu_count() or 1


class OnnxEmbedder:
    """One encoder or several, each in a numbered folder with its tokenizer and its graphs.

    A graph gives unit embeddings. Those of several are joined as `JoinedEncoder` joins them.
    """

    kind: ClassVar[str] = "onnx"

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with reading(folder / DESCRIPTION):
            description = read_json(folder / DESCRIPTION)
            self.members = [folder / str(number) for number in range(description["members"])]
            self.rounding_margin = float(description["close_call"])
            has_int8 = description["precision"] == "int8"
        self.readers = [TextReader.load(member) for member in self.members]
        self._exact = [Graph(member / FP32, rarely_used=has_int8) for member in self.members]
        self._usual = (
            [Graph(member / INT8, rounds=True) for member in self.members]
            if has_int8
            else self._exact
        )
        self.size = sum(graph.width for graph in self._exact)
        self.max_length = min(reader.max_length for reader in self.readers)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.folder,)

    @property
    def tokenizers(self) -> list[Any]:
        return [reader.tokenizer for reader in self.readers]

    def embed(self, texts: Sequence[str], exact: bool = False) -> Embedded:
        parts, was_cut = [], np.zeros(len(texts), dtype=bool)
        for reader, graph in zip(self.readers, self._exact if exact else self._usual, strict=True):
            rows, cut_here = reader.token_ids(texts)
            parts.append(graph.run(rows))
            was_cut |= cut_here
        return Embedded(np.hstack(parts) / len(parts) ** 0.5, was_cut)

    def save(self, folder: Path) -> None:
        shutil.copytree(self.folder, folder)

    @classmethod
    def load(cls, folder: Path, device: str) -> Self:
        return cls(folder)
