"""Tasks to train on, the samplers that draw them, and the curriculum that makes them harder."""

from metacl.episodes.collection import CollectionSampler
from metacl.episodes.curriculum import Curriculum, Stage, make_stages, schedule_temperatures
from metacl.episodes.episode import Batch, Episode, TripletEpisode
from metacl.episodes.pool import TextPool
from metacl.episodes.samplers import BatchSampler, EpisodeSampler, Sampler, TripletSampler
from metacl.episodes.taskset import TasksetSampler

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
    "make_stages",
    "schedule_temperatures",
]
