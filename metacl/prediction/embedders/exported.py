"""The embedder of an exported model, on ONNX Runtime."""

import os
import shutil
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from metacl.errors import require
from metacl.reading import Embedded, TextReader
from metacl.storage import read_json, reading, temporary_folder
from metacl.store.migrations.format2 import upgraded_graphs

DESCRIPTION = "graphs.json"
FP32, INT8 = "fp32.onnx", "int8.onnx"
WEIGHTS = "weights.bin"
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
            weights = path.with_name(WEIGHTS)
            if weights.is_symlink():
                # ONNX Runtime refuses a link to another folder, which the hub's cache makes.
                self._weights = np.memmap(weights, mode="r")
                options.add_external_initializers_from_files_in_memory(
                    [WEIGHTS], [self._weights], [len(self._weights)]
                )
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

        if len(passes) == 1:
            run_pass(passes[0])
        else:
            with ThreadPoolExecutor(_thread_count()) as threads:
                list(threads.map(run_pass, passes))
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
    """As for PyTorch and NumPy: $OMP_NUM_THREADS, or else one for each usable processor."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(setting)) if setting.isdecimal() else _usable_processors()


@cache
def _usable_processors() -> int:
    """Unlike `os.cpu_count`, this heeds the process's affinity and a container's CPU quota."""
    from joblib import cpu_count

    return cpu_count()


class OnnxEmbedder:
    """One encoder or several, each in a numbered folder with its tokenizer and its graphs.

    A graph gives unit embeddings. Those of several are joined as `JoinedEncoder` joins them.
    """

    kind: ClassVar[str] = "onnx"

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with reading(folder / DESCRIPTION):
            description = upgraded_graphs(read_json(folder / DESCRIPTION))
            self.members = [folder / str(number) for number in range(description["members"])]
            self.rounding_margin = float(description["rounding_margin"])
            has_int8 = description["precision"] == "int8"
        self.readers = [TextReader.load(member) for member in self.members]
        self._exact = [Graph(member / FP32, rarely_used=has_int8) for member in self.members]
        self._usual = (
            [Graph(member / INT8, rounds=True) for member in self.members]
            if has_int8
            else self._exact
        )
        files = filter(Path.is_file, folder.rglob("*"))
        self._files = [file.relative_to(folder).as_posix() for file in files]
        self.size = sum(graph.width for graph in self._exact)
        self.max_length = min(reader.max_length for reader in self.readers)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the files themselves, since the folder may be a temporary one."""
        return _from_files, ({name: (self.folder / name).read_bytes() for name in self._files},)

    def embed(self, texts: Sequence[str], exact: bool = False) -> Embedded:
        parts, was_cut = [], np.zeros(len(texts), dtype=bool)
        for reader, graph in zip(self.readers, self._exact if exact else self._usual, strict=True):
            rows, cut_here = reader.token_ids(texts)
            parts.append(graph.run(rows))
            was_cut |= cut_here
        return Embedded(np.hstack(parts) / len(parts) ** 0.5, was_cut)

    def save(self, folder: Path) -> None:
        # Not `copytree`, which would keep the read-only modes of the hub's cache.
        for name in self._files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.folder / name, folder / name)


def _from_files(files: dict[str, bytes]) -> OnnxEmbedder:
    """An embedder in a temporary folder, which is removed with it."""
    with ExitStack() as stack:
        folder = stack.enter_context(temporary_folder())
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        embedder = OnnxEmbedder(folder)
        weakref.finalize(embedder, stack.pop_all().close)
    return embedder
