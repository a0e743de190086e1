"""Where an encoder computes: its device, and that device's random state."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.distributed as dist

from metacl.errors import InputError, unknown


def launched_processes() -> int:
    """How many processes torchrun started, or 1 without it."""
    return int(os.environ["WORLD_SIZE"]) if dist.is_torchelastic_launched() else 1


def pick_device(name: str = "auto") -> torch.device:
    """`auto` is this process's GPU, CUDA's or Apple's, where there is one."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise unknown("device", name, ["auto", "cpu", "cuda", "mps"])
    if name in ("auto", "cuda") and torch.cuda.is_available():
        name = f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % torch.cuda.device_count()}"
    elif name == "auto":
        # Processes cannot exchange tensors that lie on an Apple GPU.
        name = "mps" if torch.backends.mps.is_available() and launched_processes() == 1 else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"the device {name!r} is not available here") from error


def device_or_auto(name: str) -> torch.device:
    """The named device, or `auto` if this machine lacks the one that a run was trained on."""
    try:
        return pick_device(name)
    except InputError:
        return pick_device("auto")


def seed_torch(seed: int, device: torch.device) -> None:
    """Seed the CPU and this device only.

    It is cheap enough for every step, unlike `manual_seed`.
    """
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index or 0].manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)


@contextmanager
def own_random_state(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for a block, and give the caller's random state back after it."""
    on_cpu = device.type == "cpu"
    with torch.random.fork_rng([] if on_cpu else [device], device_type=device.type):
        seed_torch(seed, device)
        yield
