"""A tab's actions on a store, with no server. Each names the version that is current."""

from metacl.labelling.page.actions import Tab, class_versions, row_version
from metacl.labelling.text_pool import key_of

TEXTS = {key_of(text): text for text in "abcdefg"}


class StoreTab:
    def __init__(self, store, name="first"):
        self.store, self.actions = store, Tab(store, name, TEXTS.__getitem__)

    def label(self, text, *labels):
        seen = row_version(self.store.answers.get(key_of(text)))
        return self.actions.answer(key_of(text), labels, labels, seen)

    def edit(self, old, name=None, description=""):
        return self.actions.edit_class(old, name or old, description, self.version(old))

    def merge(self, name, into):
        return self.actions.merge(name, into, self.version(name))

    def remove(self, name):
        return self.actions.remove(name, self.version(name))

    def version(self, name):
        return class_versions(self.store)[name]

    def undo(self):
        return self.actions.undo(self.actions.to_undo().id)

    def redo(self):
        return self.actions.redo(self.actions.to_redo().id)


def labels_in(store):
    """{text: its labels, joined by spaces}"""
    return {answer.text: " ".join(answer.labels) for answer in store.answers.values()}
