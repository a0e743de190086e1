"""The results of a sweep of release 0.2, whose folder has only their table."""

import csv
import json
import re
from pathlib import Path
from typing import Any

# The table does not say how many episodes there were. This is the default of `test.episodes`.
_EPISODES = 2000


def trials_in_table(table: Path) -> list[dict[str, Any]]:
    """Without seeds or episodes, so none is paired. Only those of one config are comparable."""
    with table.open(encoding="utf-8", newline="") as file:
        return [trial for row in csv.DictReader(file) for trial in _trials(row)]


def _trials(row: dict[str, str]) -> list[dict[str, Any]]:
    remarks = r"(.*?) ?(without descriptions)? ?(?:with (\d+)% none)?"
    match = re.fullmatch(remarks, row["setting"], re.DOTALL)
    assert match
    setting, is_undescribed, none_percent = match.groups()
    conditions = {
        "ways": row["ways"] or None,
        "shots": row["shots"].split(),
        "none_rate": int(none_percent or 0) / 100,
        "descriptions": not is_undescribed,
    }
    accuracies = [each for each in json.loads(row["accuracies"]) if each is not None]
    shared = {
        "conditions": conditions,
        "data": row["config"],
        "data_name": row["config"],
        "count": _EPISODES,
        # With several seeds, the table's interval is over them, and their own are lost.
        "ci95": row["ci95"] if len(accuracies) == 1 else 0,
    }
    name = f"{row['config']} {setting}".strip()
    return [
        {
            "setting": name,
            "run": f"{name} #{n}",
            "seed": None,
            "result": shared | {"accuracy": each},
        }
        for n, each in enumerate(accuracies, 1)
    ]
