"""fewrel/joined's kind of run, on toy models: two encoders with markers, and a memory."""

import shutil

import pytest

from metacl import meta_train
from metacl.classifier.start import Start
from metacl.errors import InputError
from metacl.training.runs.run import Run
from tests import toys

RELATIONS = toys.corpus(spans=True)


@pytest.fixture
def train(bert, tmp_path):
    def train(name, **settings):
        small = {"steps": 2, "curriculum.ways": 3, "encoder.precision": "fp32"}
        encoders = {"encoder.model": str(bert), "encoder.members": [{}, {"prompt": "w1 "}]}
        config = {"extends": "fewrel/joined"} | small | encoders | settings
        return meta_train(config, tmp_path / name, data=RELATIONS)

    return train


def test_a_run_reopens_with_its_markers_and_its_memory(train):
    learner = Run(train("run").folder).learner
    assert learner.has_inverses
    assert learner.memory.embeddings.any(1).sum() == 2 * 3 * 2  # steps, ways, texts a class


def test_members_share_the_settings_that_they_do_not_give(train):
    members = {"encoder.members": [{}, {"max_length": 20}], "encoder.max_length": 16}
    joined = train("run", **members).learner.encoder
    assert [member.max_length for member in joined.members] == [16, 20]


@pytest.mark.parametrize("members", [[], ["name"], [{"modle": "name"}], [{"dropout": 2}]])
def test_bad_members_are_refused(train, members):
    with pytest.raises(InputError, match=r"needs members|modle|dropout"):
        train("run", **{"encoder.members": members})


def test_init_refuses_members_with_other_models(train, bert, tmp_path):
    init, other = str(train("first").folder), str(shutil.copytree(bert, tmp_path / "other"))
    train("same", init=init)
    with pytest.raises(InputError, match="members have other models"):
        train("swapped", init=init, **{"encoder.members": [{}, {"model": other}]})


def test_a_learner_that_reads_tokens_is_refused(train):
    with pytest.raises(InputError, match="reads tokens"):
        train("run", **{"learner.kind": "mlman"})


def test_a_start_refuses_the_adapters_of_a_joined_encoder(train):
    run = train("run", **{"encoder.adapter_rank": 2})
    with pytest.raises(InputError, match="one adapter"):
        Start.from_runs([run])
