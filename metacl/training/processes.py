"""The processes that share a run."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from metacl.encoders.devices import launched_processes

Task = TypeVar("Task")


class Processes:
    """The processes that torchrun started for one run; by default, this one alone."""

    def __init__(self, rank: int = 0, count: int = 1) -> None:
        self.rank, self.count = rank, count

    @staticmethod
    def backend(device: torch.device) -> str:
        """NCCL if each local process has its own GPU, which NCCL requires; otherwise Gloo."""
        here = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        return "nccl" if device.type == "cuda" and here <= torch.cuda.device_count() else "gloo"

    @classmethod
    @contextmanager
    def join(cls, device: torch.device) -> Iterator["Processes"]:
        if launched_processes() == 1:
            yield cls()
            return
        if device.type == "cuda":
            torch.cuda.set_device(device)
        dist.init_process_group(cls.backend(device))
        try:
            yield cls(dist.get_rank(), dist.get_world_size())
        finally:
            dist.destroy_process_group()

    def wait(self) -> None:
        if self.count > 1:
            dist.barrier()

    def share_of(self, tasks: Sequence[Task], size_of: Callable[[Task], int]) -> list[int]:
        """The positions of this process's tasks among these.

        A step lasts as long as its slowest process. So the tasks are dealt from the largest down,
        and each round goes the other way.
        """
        if self.count == 1:
            return list(range(len(tasks)))
        ranks = cycle([*range(self.count), *reversed(range(self.count))])
        largest_first = sorted(range(len(tasks)), key=lambda position: -size_of(tasks[position]))
        dealt = zip(largest_first, ranks, strict=False)
        return sorted(position for position, rank in dealt if rank == self.rank)

    def gather(self, values: Tensor) -> Tensor:
        """[n, ...] from each process -> [count * n, ...], in the order of the ranks."""
        if self.count == 1:
            return values
        sent = values.cpu() if dist.get_backend() == "gloo" else values
        parts = [torch.empty_like(sent) for _ in range(self.count)]
        dist.all_gather(parts, sent)
        return torch.cat(parts).to(values.device)

    def add_gradients(self, weights: Sequence[nn.Parameter]) -> None:
        """Sum the gradients over the processes."""
        if self.count == 1:
            return
        self._fill_missing_gradients(weights)
        used = {weight: weight.grad for weight in weights if weight.grad is not None}
        dense = [gradient for gradient in used.values() if not gradient.is_sparse]
        if dense:
            flat = torch.cat([gradient.flatten() for gradient in dense])
            dist.all_reduce(flat)
            for gradient, total in zip(dense, flat.split([g.numel() for g in dense]), strict=True):
                gradient.copy_(total.view_as(gradient))
        for weight, gradient in used.items():
            if gradient.is_sparse:
                weight.grad = self._add_sparse(gradient.coalesce())

    def _fill_missing_gradients(self, weights: Sequence[nn.Parameter]) -> None:
        """Give a zero gradient to each weight that only another process's task has used."""
        absent, dense, sparse = range(3)
        own = [absent if w.grad is None else sparse if w.grad.is_sparse else dense for w in weights]
        layouts = torch.tensor(own, device=weights[0].device)
        dist.all_reduce(layouts, dist.ReduceOp.MAX)
        for weight, layout in zip(weights, layouts.tolist(), strict=True):
            if weight.grad is None and layout != absent:
                zeros = torch.zeros_like(weight)
                weight.grad = zeros.to_sparse(1) if layout == sparse else zeros

    def _add_sparse(self, gradient: Tensor) -> Tensor:
        """Sum a sparse gradient by gathering its rows, since NCCL cannot reduce sparse tensors."""
        rows, values = gradient.indices()[0], gradient.values()
        counts = self.gather(rows.new_tensor([len(rows)]))
        longest = int(counts.max())
        real = (torch.arange(longest, device=rows.device) < counts[:, None]).flatten()
        rows, values = (
            self.gather(torch.cat([part, part.new_zeros(longest - len(part), *part.shape[1:])]))
            for part in (rows, values)
        )
        return torch.sparse_coo_tensor(
            rows[real][None], values[real], gradient.shape, check_invariants=False
        )
