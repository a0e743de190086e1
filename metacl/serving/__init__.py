"""A model behind HTTP. This package needs the `serve` extra."""

from metacl.serving.access import is_loopback
from metacl.serving.app import create_app
from metacl.serving.live import LiveModel
from metacl.serving.request_limits import Limits
from metacl.serving.server import listen, run, url_of

__all__ = ["Limits", "LiveModel", "create_app", "is_loopback", "listen", "run", "url_of"]
