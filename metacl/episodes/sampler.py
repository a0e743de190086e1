"""What all samplers share: numbered tasks, iteration and a state to resume from."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from torch.utils.data import IterableDataset, get_worker_info

from metacl.episodes.curriculum import Stage, require_count
from metacl.store.migrations.training_states import sampler_state

_DRAWN_TOGETHER = 16
_ENDLESS_EPOCH = 2**48


class Sampler(IterableDataset[Any]):
    """A numbered sequence of tasks. Task N depends only on the seed, N and the data's content.

    Iterate over it, alone or in a `DataLoader`, whose workers share the tasks out. `sampler[n]` is
    one task, and `draw` gives the next ones at a stage of a curriculum.

    Args:
        ways: the classes in each task of an iteration; by default all.
        episodes: the tasks in an iteration; by default it never ends.

    Attributes:
        drawn: the number of the next task that `draw` gives.
    """

    def __init__(self, seed: int = 0, ways: int | None = None, episodes: int | None = None) -> None:
        require_count("seed", seed, 0)
        if episodes is not None:
            require_count("episodes", episodes, 1)
        self.seed, self.stage, self.episodes = seed, Stage(ways), episodes
        self.drawn = self._epoch_start = 0

    def tasks_at(self, stage: Stage, first: int, count: int) -> Sequence[Any]:
        """The `count` tasks from number `first` on."""
        raise NotImplementedError

    def check(self, stage: Stage, name: str) -> None:
        """Refuse a stage whose tasks cannot be drawn; `name` is what the error calls it."""

    def draw(self, stage: Stage, count: int) -> Sequence[Any]:
        """The next `count` tasks, with the ways and the augmentation of a curriculum's `stage`."""
        tasks = self.tasks_at(stage, self.drawn, count)
        self.drawn += count
        return tasks

    def set_epoch(self, epoch: int) -> None:
        """Make iteration give this epoch's tasks, which no other epoch has."""
        self._epoch_start = epoch * (self.episodes or _ENDLESS_EPOCH)

    def __iter__(self) -> Iterator[Any]:
        worker = get_worker_info()
        own, workers = (worker.id, worker.num_workers) if worker else (0, 1)
        # A DataLoader asks its workers in turn, so taking turns keeps the tasks in order.
        size = _DRAWN_TOGETHER if workers == 1 else 1
        end = self.episodes or _ENDLESS_EPOCH
        blocks = (
            self.tasks_at(self.stage, self._epoch_start + first, min(size, end - first))
            for first in range(own, end, size * workers)
        )
        return itertools.chain.from_iterable(blocks)

    def __getitem__(self, number: int) -> Any:
        if not 0 <= number < (self.episodes or _ENDLESS_EPOCH):
            raise IndexError(f"the sampler has no task {number}")
        return self.tasks_at(self.stage, self._epoch_start + int(number), 1)[0]

    def __len__(self) -> int:
        if self.episodes is None:
            raise TypeError("this sampler never ends; give it `episodes` to set its length")
        return self.episodes

    def __bool__(self) -> bool:
        return True

    def state_dict(self) -> dict[str, Any]:
        return {"seed": self.seed, "drawn": self.drawn}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        state = sampler_state(state, self.seed)
        self.seed, self.drawn = state["seed"], state["drawn"]
