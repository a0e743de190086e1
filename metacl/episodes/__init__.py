"""Tasks to train on, the samplers that draw them, and the curriculum that makes them harder."""

from metacl.episodes.collection import CollectionSampler
from metacl.episodes.corpus_samplers import BatchSampler, EpisodeSampler, TripletSampler
from metacl.episodes.curriculum import Curriculum, Stage, make_stages, schedule_temperatures
from metacl.episodes.episode import Batch, Episode, TripletEpisode
from metacl.episodes.episode_file import load_episodes, save_episodes
from metacl.episodes.sampler import Sampler
from metacl.episodes.taskset import TasksetSampler
from metacl.episodes.text_variants import TextPool

__all__ = [
    "Batch",
    "BatchSampler",
    "CollectionSampler",
    "Curriculum",
    "Episode",
    "EpisodeSampler",
    "Sampler",
    "Stage",
    "TasksetSampler",
    "TextPool",
    "TripletEpisode",
    "TripletSampler",
    "load_episodes",
    "make_stages",
    "save_episodes",
    "schedule_temperatures",
]
