"""What a person can do to the answers and the classes."""

from collections.abc import Iterable, Mapping, Sequence

from metacl.errors import InputError, warn
from metacl.labelling.page.label_store import Answer, Change, LabelStore, class_counts
from metacl.labels import NONE_LABEL, NOT_LABELLED, Labels, LabelSpace, NotLabelled, label_space_for
from metacl.labels.rows import sorted_labels
from metacl.labels.spelling import as_seen, folded_label

_LONGEST_NAME = 200

_LABELLED, _SKIPPED = "Labelled", "Skipped"


def is_answer(summary: str) -> bool:
    """Whether a change in the history came from `Actions.answer`."""
    return summary.startswith((_LABELLED, _SKIPPED))


class Actions:
    """Checks each edit, and makes it one change to the store. The methods return a summary."""

    def __init__(self, store: LabelStore) -> None:
        self.store = store

    def allow_several(self, wanted: bool) -> None:
        """Turn "Several labels a row" on or off."""
        space = label_space_for(multi_label=wanted)
        for answer in self.store.answers.values():
            _check_count(
                space, answer.classes, "Some rows have several labels. Give each of them one first."
            )
        for name in self.store.classes:
            if space.names_in(name) != [name]:
                raise InputError(f"“;” separates a row's labels, so rename “{name}” first.")
        self.store.note("multi_label", wanted)

    def answer(
        self, tab: str, key: str, text: str, labels: Labels | NotLabelled, new: Sequence[str] = ()
    ) -> str:
        """Label a text, or skip it. The labels in `new` become classes, if they are not yet."""
        made = {name: self._named_alike(name) or self._checked_name(name) for name in new}
        summary = _SKIPPED
        if labels is not NOT_LABELLED:
            labels = sorted_labels(made.get(label) or self._existing(label) for label in labels)
            _check_count(self.store.label_space(), labels, "Turn on “Several labels a row” first.")
            summary = f"{_LABELLED} {', '.join(labels) or NONE_LABEL}"
        classes = {name: "" for name in made.values() if name not in self.store.classes}
        change = Change({key: Answer(text, labels, self._next_turn())}, classes)
        self.store.apply(change, summary, tab)
        return summary

    def set_class(self, tab: str, old: str | None, name: str, description: str) -> str:
        """Make a class, or rename and describe the class `old`."""
        if (taken := self._named_alike(name)) not in (None, old) and name != old:
            raise InputError(f"There is a class “{taken}” already. You can merge into it.")
        name = name if name == old else self._checked_name(name)
        answers, classes = {}, dict[str, str | None]({name: description.strip()})
        if old is None:
            summary = f"Made the class {name}"
        elif self._existing(old) == name:
            summary = f"Described {name}"
        else:
            summary = f"Renamed {old} to {name}"
            answers, classes[old] = self._moved(old, [name]), None
        self.store.apply(Change(answers, classes), summary, tab)
        return summary

    def merge(self, tab: str, name: str, into: str) -> str:
        if self._existing(name) == self._existing(into):
            raise InputError("Choose another class to merge into.")
        description = f"{self.store.classes[into]} {self.store.classes[name]}".strip()
        change = Change(self._moved(name, [into]), {name: None, into: description})
        self.store.apply(change, summary := f"Merged {name} into {into}", tab)
        return summary

    def remove(self, tab: str, name: str) -> str:
        """Remove a class. Rows that had only this class become unlabelled."""
        change = Change(self._moved(self._existing(name), []), {name: None})
        self.store.apply(change, summary := f"Removed the class {name}", tab)
        return summary

    def take_in(
        self,
        source: str,
        rows: Mapping[str, tuple[str, Sequence[str]]],
        classes: Mapping[str, str],
        removals: int = 0,
    ) -> None:
        """Take labels, as {key: (text, labels)}, and classes from a file or a model.

        Only what the source has changed since the last time is taken, so that a correction in the
        page is not overwritten at each start.

        Args:
            removals: how many rows were removed from the source on purpose. If no more rows than
                that are missing, the missing ones lose their labels here too. If more are missing,
                the source was shortened or replaced, so their labels are kept.
        """
        noted = self.store.noted(source)
        earlier, held = noted or {"rows": {}, "classes": {}}, self.store.answers
        earlier["rows"] = {key: tuple(labels) for key, labels in earlier["rows"].items()}
        now = {key: sorted_labels(labels) for key, (_, labels) in rows.items()}
        changed = {key for key, labels in now.items() if earlier["rows"].get(key) != labels}
        if noted is None and source == "file":
            # The model was probably fitted on this file, and corrected since.
            differing = {
                k for k in changed if k in held and held[k].labels not in (NOT_LABELLED, now[k])
            }
            if differing:
                warn(f"{len(differing):,} row(s) keep the model's label, and not the file's")
            changed -= differing
        turns = enumerate(sorted(changed), self._next_turn())
        answers: dict[str, Answer | None]
        answers = {key: Answer(rows[key][0], now[key], turn) for turn, key in turns}
        used = {label for key in changed for label in now[key]}
        described = {n: d for n, d in classes.items() if earlier["classes"].get(n) != d}
        new: dict[str, str | None]
        new = {n: described.get(n) or self.store.classes.get(n, "") for n in [*used, *described]}

        lost = {key: labels for key, labels in earlier["rows"].items() if key not in now}
        if len(lost) <= removals:
            answers |= {k: None for k in lost if k in held and held[k].labels == lost[k]}
        if source == "model":
            had = set(earlier["classes"]).union(*earlier["rows"].values())
            in_use = class_counts({k: each for k, each in {**held, **answers}.items() if each})
            new |= dict.fromkeys(had.difference(classes, in_use) & self.store.classes.keys())
        else:
            now |= lost  # so that a row which returns unchanged is not imported again
        self.store.note(source, {"rows": now, "classes": classes}, Change(answers, new))

    def remember(
        self, source: str, rows: Mapping[str, Sequence[str]], classes: Mapping[str, str]
    ) -> None:
        """Record what the page itself wrote to a source, so that `take_in` does not import it."""
        self.store.note(source, {"rows": rows, "classes": classes})

    def _moved(self, old: str, new: Iterable[str]) -> dict[str, Answer | None]:
        moved: dict[str, Answer | None] = {}
        for key, answer in self.store.answers.items():
            if old in answer.classes:
                labels = sorted_labels(set(answer.classes) - {old} | set(new))
                moved[key] = answer._replace(labels=labels) if labels else None
        return moved

    def _next_turn(self) -> int:
        return 1 + max((answer.turn for answer in self.store.answers.values()), default=0)

    def _existing(self, name: str) -> str:
        if name not in self.store.classes:
            raise InputError(f"There is no class “{name}”. Another tab may have changed it.")
        return name

    def _named_alike(self, name: str) -> str | None:
        return next(
            (own for own in self.store.classes if folded_label(own) == folded_label(name)), None
        )

    def _checked_name(self, name: str) -> str:
        name = as_seen(name)
        if not 0 < len(name) <= _LONGEST_NAME:
            raise InputError(f"A class needs a name of 1 to {_LONGEST_NAME} characters.")
        space = self.store.label_space()
        if space.means_none(name):
            raise InputError(f"“{name}” is the answer for a row that fits no class.")
        if space.names_in(name) != [name]:
            raise InputError("“;” separates a row's labels, so a name cannot contain it.")
        return name


def _check_count(space: LabelSpace, labels: Labels, refusal: str) -> None:
    try:
        space.labels_of(labels)
    except InputError:
        raise InputError(refusal) from None
