"""The saved-model format, and files that appear whole or not at all."""

from parsimo.storage.archive import save_model
from parsimo.storage.atomic import atomic_path
from parsimo.storage.codec import storable

__all__ = ["atomic_path", "save_model", "storable"]
