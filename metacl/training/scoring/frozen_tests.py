"""A test in a file of episodes, with what its score needs beyond the episodes themselves."""

from pathlib import Path

from pydantic import BaseModel

from metacl.episodes import load_episodes, save_episodes
from metacl.errors import InputError
from metacl.outputs import FileOutput
from metacl.outputs.overlap import Reads
from metacl.storage import read_json, reading
from metacl.training.config.section import NoneRate
from metacl.training.scoring.on_episodes import EpisodeTest


class _Scoring(BaseModel):
    none_rate: NoneRate | None = None
    sources: dict[str, str] | None = None


def save_test(test: EpisodeTest, path: Path, reads: Reads) -> None:
    def holds_episodes(earlier: Path) -> bool:
        with earlier.open("rb") as file:
            return b'"metacl episodes"' in file.read(100)

    with FileOutput(path, reads, "a file of episodes", holds_episodes).writing() as draft:
        save_episodes(test.episodes, draft, {"none_rate": test.none_rate, "sources": test.sources})


def load_test(path: Path) -> EpisodeTest:
    """A file that `save_episodes` wrote by itself is scored by its own share of "none" queries."""
    episodes = load_episodes(path)
    with reading(path):
        scoring = _Scoring.model_validate(read_json(path).get("scoring") or {})
    shares = [episode.none_queries / len(episode.targets) for episode in episodes]
    none_rate = scoring.none_rate or sum(shares) / len(shares)
    if none_rate and not all(shares):
        raise InputError(f'{path}: either all of its episodes need "none" queries, or none of them')
    if none_rate and len({(episode.ways, episode.shots) for episode in episodes}) > 1:
        raise InputError(f'{path}: episodes with "none" queries need the same ways and shots')
    if scoring.sources is not None and (
        none_rate or {episode.task for episode in episodes} != scoring.sources.keys()
    ):
        raise InputError(f"{path}: its sources do not match its episodes")
    return EpisodeTest(episodes, none_rate, scoring.sources)
