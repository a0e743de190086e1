"""Stale actions, and Undo and Redo across tabs and sittings."""

import random
from contextlib import suppress

import pytest

from metacl import InputError
from metacl.labelling.page.actions import Stale
from metacl.labelling.page.label_store import class_counts, open_store
from metacl.labelling.text_pool import key_of
from tests.labelling.tabs import StoreTab, labels_in


@pytest.fixture
def tab(store):
    return StoreTab(store)


@pytest.fixture
def other(store):
    return StoreTab(store, "second")


def test_a_request_that_arrives_twice_acts_once(store, tab):
    tab.label("a", "x")
    tab.label("b", "y")
    step, version = tab.actions.to_undo().id, tab.version("x")
    requests = [
        lambda: tab.actions.undo(step),
        lambda: tab.actions.redo(step),
        lambda: tab.actions.answer(key_of("c"), ["y"]),
        lambda: tab.actions.accept_group("Y", {key_of("d"): ""}),
        lambda: tab.actions.remove("x", version),
    ]
    for request in requests:
        request()
        with pytest.raises(Stale):
            request()
    assert labels_in(store) == {"b": "y", "c": "y", "d": "y"}


@pytest.mark.parametrize(
    "meanwhile",
    [lambda tab: tab.edit("x", description="words"), lambda tab: tab.label("c", "x")],
    ids=["described", "used"],
)
def test_a_class_is_not_changed_from_a_view_that_is_out_of_date(store, tab, other, meanwhile):
    tab.label("a", "x")
    tab.label("b", "y")
    seen = tab.version("x")
    meanwhile(other)
    before = store.answers, store.classes
    for action in (
        lambda: tab.actions.edit_class("x", "z", "", seen),
        lambda: tab.actions.merge("x", "y", seen),
        lambda: tab.actions.remove("x", seen),
    ):
        with pytest.raises(Stale, match="changed elsewhere"):
            action()
    assert (store.answers, store.classes) == before


def test_a_reopened_tab_undoes_the_latest_label_and_not_an_earlier_sittings_merge(tmp_path):
    with open_store(tmp_path / "labels.sqlite") as store:
        tab = StoreTab(store)
        tab.label("a", "x")
        tab.label("b", "y")
        tab.merge("y", "x")
    with open_store(tmp_path / "labels.sqlite") as store:
        idle, busy = StoreTab(store, "idle"), StoreTab(store, "busy")
        for text in "cde":
            busy.label(text, "x")
        assert idle.actions.to_undo() is None
        StoreTab(store, "reopened").undo()
        assert labels_in(store) == dict.fromkeys("abcd", "x")


def test_undo_leaves_another_tabs_work(store, tab, other):
    tab.label("a", "x")
    other.label("b", "x")
    tab.undo()
    assert (labels_in(store), store.classes) == ({"b": "x"}, {"x": ""})
    assert tab.actions.to_undo() is None


@pytest.mark.parametrize("take_back", [StoreTab.undo, lambda tab: tab.label("b", "x")])
def test_a_refused_undo_stays_in_the_history(store, tab, other, take_back):
    for text, label in ("ax", "by", "cz"):
        tab.label(text, label)
    tab.merge("y", "x")
    other.label("b", "z")
    with pytest.raises(Stale, match="the row “b” has changed since"):
        tab.undo()
    take_back(other)
    assert tab.undo() == "Undone: Merged y into x"
    assert labels_in(store) == {"a": "x", "b": "y", "c": "z"}
    tab.redo()
    assert labels_in(store) == {"a": "x", "b": "x", "c": "z"}


def test_undoing_a_renaming_does_not_split_the_class(store, tab, other):
    tab.label("a", "x")
    tab.edit("x", "z")
    other.label("b", "z")
    with pytest.raises(Stale, match="the class “z” has changed"):
        tab.undo()
    assert labels_in(store) == {"a": "z", "b": "z"}


def test_a_new_change_ends_what_can_be_redone(tab):
    tab.label("a", "x")
    tab.undo()
    tab.label("b", "y")
    assert tab.actions.to_redo() is None


@pytest.mark.parametrize("seed", range(4))
def test_whatever_two_tabs_do_each_label_has_its_class_and_the_file_agrees(tmp_path, seed):
    choose = random.Random(seed).choice
    with open_store(tmp_path / "labels.sqlite") as store:
        tabs = [StoreTab(store, name) for name in ("first", "second")]
        for _ in range(120):
            tab, before = choose(tabs), (store.answers, store.classes)
            actions = [(tab.label, choose("abcd"), choose("xyz"))]
            if names := sorted(store.classes):
                actions += [(tab.edit, choose(names), choose("xyz"), choose(["", "words"]))]
                actions += [(tab.merge, choose(names), choose(names)), (tab.remove, choose(names))]
            actions += [(tab.undo,)] * 2 * bool(tab.actions.to_undo())
            actions += [(tab.redo,)] * 2 * bool(tab.actions.to_redo())
            (action, *arguments), summary = choose(actions), None
            with suppress(InputError):
                summary = action(*arguments)
            assert summary or (store.answers, store.classes) == before
            assert class_counts(store.answers).keys() <= store.classes.keys()
        final = store.answers, store.classes, store.history
    with open_store(tmp_path / "labels.sqlite") as store:
        assert (store.answers, store.classes, store.history) == final
