import pytest
from hypothesis import given
from hypothesis import strategies as st

from metacl.errors import InputError
from metacl.training.config.components import resolve_config
from metacl.training.config.keys import Config
from metacl.training.config.loading import bundled_names, flatten, known_keys, load_config


@pytest.mark.parametrize("name", bundled_names())
def test_every_bundled_config_loads_and_survives_being_copied(cli, tmp_path, name):
    config = resolve_config(load_config(name))
    assert cli("configs", "copy", name, tmp_path / "copy.yaml").code == 0
    assert resolve_config(load_config(tmp_path / "copy.yaml")) == config
    assert resolve_config(config) == config


def test_overrides_read_numbers_as_people_type_them():
    overrides = ["rates.initial=[1e-3, 5E-4]", "curriculum.ways=5-10-15", "learner.scale=1e1"]
    assert load_config("demo", ["rates.kind=AdamW"]).rates.kind == "adamw"
    config = load_config("fewrel/proto", overrides)
    assert (config.rates.initial, config.curriculum.ways) == ([1e-3, 5e-4], [5, 10, 15])
    assert config.learner.model_extra["scale"] == 10.0


def test_a_new_kind_drops_only_the_inherited_arguments():
    config = load_config("demo", ["learner.inner_steps=3", "learner.kind=maml"])
    assert config.learner.model_extra == {"inner_steps": 3}


@pytest.mark.parametrize(
    ("parent", "kind", "arguments"),
    [
        ("{scale: 3}", "ridge", {}),
        ("{kind: proto, scale: 3}", "ridge", {}),
        ("{scale: 3}", "proto", {"scale": 3}),
        ("{kind: ridge, scale: 3}", "Ridge", {"scale": 3}),
    ],
)
def test_a_kind_that_changes_through_extends_drops_the_arguments(tmp_path, parent, kind, arguments):
    (tmp_path / "parent.yaml").write_text(f"learner: {parent}")
    (tmp_path / "child.yaml").write_text(f"extends: parent.yaml\nlearner.kind: {kind}")
    for config in (
        load_config(tmp_path / "child.yaml"),
        load_config({"extends": tmp_path / "parent.yaml", "learner": {"kind": kind}}),
        load_config(tmp_path / "parent.yaml", [f"learner.kind={kind}"]),
    ):
        assert config.learner.model_extra == arguments


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("step=3", "unknown key 'step'; did you mean 'steps'"),
        ("rates.intial=3", "did you mean 'rates.initial'"),
        ("learner.scael=3", "did you mean 'learner.scale'"),
        ("learner.kind=protto", "did you mean 'proto'"),
        ("learner.kind=no_such_module:Learner", "cannot import"),
        ("learner.scale=-1", "learner.scale: .* greater than 0, not -1"),
        ("encoder.hidden=wide", "encoder.hidden: .* integer"),
        ("rates.kind=adamm", "rates.kind: .*'adam'"),
        ("rates.initial=.nan", "rates.initial: .*finite"),
        ("steps", "KEY=VALUE"),
    ],
)
def test_a_wrong_key_or_value_is_named(override, message):
    with pytest.raises(InputError, match=message):
        resolve_config(load_config("fewrel/proto", [override]))


def laughs(template):
    lines = (f"k{n}: &k{n} " + template % ", ".join([f"*k{n - 1}"] * 9) for n in range(1, 13))
    return "k0: &k0 {a: 1}\n" + "\n".join(lines)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("steps: 1\nsteps: 2", "line 2: 'steps' is repeated"),
        ("steps: [1", "line 1"),
        ("- steps", "key: value"),
        ("extends: bad.yaml", "circle"),
        ("a: &a [*a]", "nested past"),
        ("a: " + "[" * 5000, "nested past"),
        (laughs("[%s]"), "past the limit"),
        (laughs("{<<: [%s]}"), "unknown key 'k0'"),
        ("#" * 1_000_001, "past the limit"),
        ("steps: !!python/object/apply:os.getcwd []", "constructor"),
    ],
    ids=range(10),
)
def test_a_malformed_file_is_refused(tmp_path, content, message):
    (tmp_path / "bad.yaml").write_text(content)
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "bad.yaml")


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-3, 30) | st.floats() | st.text("ab-1", max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("kind"), inner),
)


@given(st.dictionaries(st.sampled_from(list(known_keys(Config))), VALUES, max_size=2))
def test_any_override_gives_a_config_that_round_trips_or_one_line(overrides):
    try:
        config = resolve_config(load_config("fewrel/proto", overrides))
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert load_config("fewrel/proto", flatten(config.model_dump())) == config
