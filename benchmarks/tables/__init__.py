"""Fills docs/results.md from benchmarks/results, between `<!-- NAME -->` and `<!-- end -->`.

NAME is a module of this package and a function in it that yields the header and then the rows.
"""

import re
from collections.abc import Iterable
from importlib import import_module
from typing import Any


def markdown(rows: Iterable[list[Any]]) -> str:
    header, *body = rows
    lines = [header, ["---"] * len(header), *body]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def filled(page: str) -> str:
    def table(match: re.Match[str]) -> str:
        rows = getattr(import_module(f"{__name__}.{match[1]}"), match[2])()
        return f"<!-- {match[1]}.{match[2]} -->\n\n{markdown(rows)}\n<!-- end -->"

    return re.sub(r"<!-- (\w+)\.(\w+) -->\n.*?<!-- end -->", table, page, flags=re.DOTALL)
