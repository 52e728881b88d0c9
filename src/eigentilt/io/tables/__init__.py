"""Files of any table format to a float64 matrix with labels, and back. See docs/inputs.md."""

import signal
import sys

from eigentilt.io.tables.numbers import Decimal
from eigentilt.io.tables.reading import read_table
from eigentilt.io.tables.store import Store
from eigentilt.io.tables.table import Missing, Table
from eigentilt.io.tables.writing import require_new_table_file, write_table

__all__ = ["Decimal", "Missing", "Store", "Table", "read_table", "require_new_table_file", "write_table"]

# Importing Polars makes Ctrl-C resume the wait for a quiet pipe. This brings back Python's own behaviour.
if sys.platform != "win32":
    signal.siginterrupt(signal.SIGINT, True)
