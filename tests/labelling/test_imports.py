"""Which of the store, the file and the model is newer."""

from itertools import count

import pytest

from metacl.errors import MetaclWarning
from metacl.labelling.page.imports import ModelContent, take_classes, take_file, take_model
from metacl.labelling.page.label_store import Answer
from metacl.labelling.text_pool import key_of
from metacl.labels import TextRow
from tests.labelling.tabs import StoreTab, labels_in

CLOCK = count(1)


@pytest.fixture
def tab(store):
    return StoreTab(store)


def file(**labels):
    return {key_of(text): Answer(text, tuple(own.split()), 0) for text, own in labels.items()}


def model(classes=(), **labels):
    """Saved after all the earlier ones. The rows a to g have the ids 0 to 6."""
    rows = [TextRow(t, tuple(own.split()), id="abcdefg".index(t)) for t, own in labels.items()]
    names = dict.fromkeys(" ".join(labels.values()).split(), "") | dict(classes)
    return ModelContent(rows, names, max(4, 1 + rows[-1].id), next(CLOCK))


@pytest.mark.parametrize(
    ("correct", "expected"),
    [
        (lambda tab: tab.label("a", "y"), {"a": "y"}),
        (lambda tab: (tab.undo(), tab.label("a", "y")), {"a": "y"}),
        (lambda tab: tab.edit("x", "y"), {"a": "y"}),
        (lambda tab: tab.remove("x"), {}),
    ],
    ids=["relabelled", "undone and relabelled", "renamed", "removed"],
)
def test_an_older_download_undoes_no_correction(store, tab, correct, expected):
    take_file(store, {})
    tab.label("a", "x")
    correct(tab)
    classes = store.classes
    with pytest.warns(MetaclWarning, match="1 row.* changed since the file"):
        take_file(store, file(a="x"))
    assert (labels_in(store), store.classes) == (expected, classes)


def test_a_label_that_was_changed_in_the_file_is_taken_and_can_be_undone(store, tab):
    take_file(store, {})
    tab.label("a", "x")
    with pytest.warns(MetaclWarning, match="changes the labels of 1 row"):
        take_file(store, file(a="y", b="z"))
    assert labels_in(store) == {"a": "y", "b": "z"}
    assert StoreTab(store, "next").undo() == "Undone: Took changes from the file"
    take_file(store, file(a="y", b="z"))
    assert (labels_in(store), set(store.classes)) == ({"a": "x", "b": "z"}, {"x", "z"})


@pytest.mark.filterwarnings("ignore::metacl.errors.MetaclWarning")
def test_a_file_may_take_back_its_own_change(store):
    for label in "xyx":
        take_file(store, file(a=label))
        assert labels_in(store) == {"a": label}


def test_a_correction_survives_its_row_leaving_the_file(store, tab):
    take_file(store, file(a="x", b="x"))
    tab.label("b", "y")
    for rows in file(a="x"), file(a="x", b="x"):
        take_file(store, rows)
        assert labels_in(store) == {"a": "x", "b": "y"}


def test_another_spelling_of_a_class_is_that_class(store, tab):
    tab.label("a", "sport")
    take_classes(store, {"Sport": "games"})
    take_file(store, file(b="SPORT"))
    take_model(store, model(c="Sport"))
    assert (labels_in(store), store.classes) == (dict.fromkeys("abc", "sport"), {"sport": "games"})


def test_two_spellings_in_one_source_are_two_classes(store):
    take_model(store, model(a="mW", b="MW"))
    assert labels_in(store) == {"a": "mW", "b": "MW"}


@pytest.mark.parametrize(
    ("edited", "expected"),
    [
        ("z z y y", "y z y y z"),  # x is renamed
        ("X X y y", "y X y y X"),
        ("y y y y", "y y y y y"),  # x is merged into y
        ("y y x x", "x y x x y"),  # the names are swapped
        ("x x y x", "y x y x x"),  # another row is corrected
        ("z x y y", "z x y y x"),  # the same row is corrected, and later
    ],
)
def test_an_edit_of_the_model_joins_the_pages_own_changes(store, tab, edited, expected):
    take_model(store, model(a="x", b="x", c="y", d="y"))
    tab.label("a", "y")
    tab.label("e", "x")
    take_model(store, model(**dict(zip("abcd", edited.split(), strict=True))))
    assert labels_in(store) == dict(zip("abcde", expected.split(), strict=True))
    assert set(store.classes) == set(expected.split())


def test_a_renaming_is_followed_among_several_labels_and_keeps_the_description(store, tab):
    take_model(store, model(a="x y", b="x", c="y"))
    tab.label("e", "x", "y")
    tab.edit("x", description="words")
    take_model(store, model(a="y z", b="z", c="y"))
    assert labels_in(store) == {"a": "y z", "b": "z", "c": "y", "e": "y z"}
    assert store.classes == {"y": "", "z": "words"}


def test_a_class_that_had_only_a_name_is_followed_too(store, tab):
    take_model(store, model({"x": ""}, a="y"))
    tab.label("e", "x")
    take_model(store, model({"z": ""}, a="y"))
    assert (labels_in(store), set(store.classes)) == ({"a": "y", "e": "z"}, {"y", "z"})


def test_correcting_a_classs_only_example_moves_no_other_row(store, tab):
    take_model(store, model(a="x", b="y"))
    tab.label("e", "x")
    take_model(store, model(a="y", b="y"))
    assert labels_in(store) == {"a": "y", "b": "y", "e": "x"}


@pytest.mark.parametrize("name", ["x", "z"])
def test_a_row_added_to_the_model_goes_to_the_class_that_the_page_renamed(store, tab, name):
    take_model(store, model(a="x", b="y"))
    tab.edit("x", "w")
    take_model(store, model(a=name, b="y", e=name))
    assert (labels_in(store), set(store.classes)) == ({"a": "w", "b": "y", "e": "w"}, {"w", "y"})


def test_an_older_copy_of_the_model_takes_nothing_back(store, tab):
    take_model(store, backup := model(a="x", b="y"))
    tab.label("a", "y")
    tab.label("c", "x")
    take_model(store, model(a="y", b="y", c="x"))
    with pytest.warns(MetaclWarning, match="changed since the model"):
        take_model(store, backup)
    assert labels_in(store) == {"a": "y", "b": "y", "c": "x"}


def test_a_note_of_format_1_still_tells_an_edit(store):
    take_model(store, model(a="x", b="y", c="y", d="y"))
    store.note("model", {name: store.noted("model")[name] for name in ("rows", "classes")})
    take_model(store, model(a="x", c="y", d="y"))
    assert labels_in(store) == {"a": "x", "c": "y", "d": "y"}
