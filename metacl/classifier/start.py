"""A start: the meta-learned weights (a gate and an adapter) that `fit` begins from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch

from metacl.encoders import Encoder, TransformerEncoder
from metacl.encoders.pretrained.adapter import adapter_weights, merge_adapter, stock_fingerprint
from metacl.errors import InputError, warn
from metacl.learners.blend.gate import Gate
from metacl.learners.blend.start_file import Adapter, read_start, under, write_start
from metacl.storage import reading
from metacl.training.runs.run import Run


@dataclass(frozen=True)
class Start:
    """A gate, which sets up the head for any encoders, and perhaps an adapter for one of them."""

    gate: Gate
    adapter: Adapter | None = None

    @classmethod
    def open(cls, name: str | Path) -> Self:
        """Open the start named `general` or `plain`, or a file that `save` wrote."""
        if name == "plain":
            return cls(plain_gate())
        gate, (weights, adapter) = plain_gate(), read_start(name)
        with reading(Path(name)):
            gate.load_state_dict(weights)
        return cls(gate, adapter)

    @classmethod
    def from_runs(cls, runs: Iterable[Run], strength: float = 1.0) -> Self:
        """Take the gate from a run of the `gated` learner, the adapter from another run, or both.

        `strength` is the share of the adapter's change to keep. An adapter forgets some of what the
        pretrained encoder knew, so a strength below 1 is often better.
        """
        gates, adapters = [], []
        for run in runs:
            run.warn_if_unfinished()
            has_gate = run.config.learner.kind == "gated"
            has_adapter = getattr(run.config.encoder, "adapter_rank", None)
            if not (has_gate or has_adapter):
                raise InputError(
                    f"{run.folder} has neither learner.kind=gated nor encoder.adapter_rank, so it "
                    "has nothing for a start; `fit --from` takes its whole encoder"
                )
            if has_gate:
                gates.append(plain_gate())
                gates[-1].load_state_dict(under("gate.", run.weights()))
            if has_adapter:
                if run.config.encoder.kind == "joined":
                    raise InputError(f"a start has one adapter, and {run.folder} joins encoders")
                network = run.trained_encoder().get_submodule("network")
                name = str(run.config.encoder.model_dump()["model"])
                weights = {n: w * strength**0.5 for n, w in adapter_weights(network).items()}
                adapters.append(Adapter(name, stock_fingerprint(network), weights))
        if len(gates) > 1 or len(adapters) > 1:
            raise InputError("a start has one gate and one adapter, and these runs have more")
        return cls(gates[0] if gates else plain_gate(), adapters[0] if adapters else None)

    def save(self, path: Path) -> None:
        write_start(path, self.gate.state_dict(), self.adapter)

    def adapt(self, encoders: Sequence[Encoder], expected: bool) -> None:
        """Merge the adapter into the encoder whose weights it was trained on.

        On any other weights it would do harm, so it is left out. That gets a warning if the
        adapter was `expected`, or if an encoder has its model's name.
        """
        if self.adapter is None:
            return
        transformers = [each for each in encoders if isinstance(each, TransformerEncoder)]
        for encoder in transformers:
            if stock_fingerprint(encoder.network) == self.adapter.stock_sha256:
                merge_adapter(encoder.network, self.adapter.weights)
                return
        if expected or any(each.name == self.adapter.model for each in transformers):
            warn(
                f"the start's adapter is left out: it belongs to the weights of "
                f"{self.adapter.model} with SHA-256 {self.adapter.stock_sha256[:12]}, and no "
                "encoder here has those"
            )


def plain_gate() -> Gate:
    """An untrained gate. Creating it does not change the caller's random state."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return Gate().requires_grad_(False)
