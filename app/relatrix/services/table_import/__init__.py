"""Importing a table again: only what its source has changed is written. docs/importing-again.md has the rules."""

from relatrix.services.table_import.dumps import mark_origins_unknown, restore_tables, table_records
from relatrix.services.table_import.recognition import recogniser
from relatrix.services.table_import.update import update_tables

__all__ = ["mark_origins_unknown", "recogniser", "restore_tables", "table_records", "update_tables"]
