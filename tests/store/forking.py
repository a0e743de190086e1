"""Commands in real processes that need not import PyTorch again."""

import multiprocessing
from contextlib import contextmanager

import torch

from metacl.cli import main

FORK = multiprocessing.get_context("fork")


@contextmanager
def forked(before, *arguments):
    """A process that calls `before`, and then runs the command. It is killed after the block."""

    def run():
        torch.set_num_threads(1)  # a fork has lost its parent's pool of threads
        before()
        main(list(map(str, arguments)))

    process = FORK.Process(target=run)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def exit_code(process):
    process.join(120)
    return process.exitcode
