"""Saved models as plain data, in a folder, a zip file or on the hub. This imports no model."""

from metacl.store.folder import exclusively, is_model, version_of
from metacl.store.origin import Origin
from metacl.store.places import editing, load_model, save_model, values_in
from metacl.store.saved_model import MANIFEST, SavedModel, SavedRows

__all__ = [
    "MANIFEST",
    "Origin",
    "SavedModel",
    "SavedRows",
    "editing",
    "exclusively",
    "is_model",
    "load_model",
    "save_model",
    "values_in",
    "version_of",
]
