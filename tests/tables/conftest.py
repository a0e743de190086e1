"""Reading a file from its content."""

import warnings

import pytest

from metacl.errors import MetaclWarning
from metacl.tables import ReadOptions, read_rows
from tests.tables.exports import SEVERAL


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "export").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return tmp_path / "export"

    return save


@pytest.fixture
def read(saved):
    def read(content, space=SEVERAL, warns=None, **options):
        with pytest.warns(MetaclWarning, match=warns) if warns else warnings.catch_warnings():
            rows = read_rows(saved(content), ReadOptions(**options), space, "keep")
        return [(row.text, row.labels) for row in rows]

    return read
