"""Forwards to `metacl.store` until its last callers import that themselves."""

from metacl.prediction.saving import label_space_in as label_space_in
from metacl.store import MANIFEST as MANIFEST
from metacl.store import folder, values_in
from metacl.store import is_model as is_model
from metacl.store import version_of as version_of

refuse_unless_replaceable = folder.refuse_unless_replaceable


def text_columns_in(place):  # type: ignore[no-untyped-def]
    return values_in(place).get("text_columns")


def write_folder(predictor, place, origin):  # type: ignore[no-untyped-def]
    folder.write_folder(predictor.as_saved(), place, origin)
