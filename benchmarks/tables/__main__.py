from pathlib import Path

from benchmarks.tables import filled

PAGE = Path(__file__).parents[2] / "docs/results.md"

PAGE.write_text(filled(PAGE.read_text("utf-8")), "utf-8")
