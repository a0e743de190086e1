"""How other tools lay out their exports. Each adapter knows one tool, and gives a plain table."""

from metacl.tables.layouts import argilla, label_studio, prodigy
from metacl.tables.table import Table

_ADAPTERS = (label_studio.adapt, argilla.adapt, prodigy.adapt)


def adapted(table: Table) -> Table | None:
    """The table with its texts and its settled labels in columns, if a known tool wrote it."""
    for adapt in _ADAPTERS:
        if plain := adapt(table):
            return plain
    return None
