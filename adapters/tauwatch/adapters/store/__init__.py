"""The state folder and its SQLite database."""

from tauwatch.adapters.store.database import Database, metadata
from tauwatch.adapters.store.errors import StoreError
from tauwatch.adapters.store.folder import state_folder

__all__ = ["Database", "StoreError", "metadata", "state_folder"]
