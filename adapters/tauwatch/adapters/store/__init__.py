"""The state folder and its SQLite database."""

from tauwatch.adapters.store.database import Database, metadata
from tauwatch.adapters.store.errors import StoreError
from tauwatch.adapters.store.folder import find_state, state_folder

__all__ = ["Database", "StoreError", "find_state", "metadata", "state_folder"]
