"""Files of any table format to a float64 matrix with labels, and back. See docs/inputs.md."""

from eigentilt.io.tables.numbers import Decimal
from eigentilt.io.tables.reading import read_table
from eigentilt.io.tables.store import Store
from eigentilt.io.tables.table import Missing, Table
from eigentilt.io.tables.writing import require_new_table_file, write_table

__all__ = ["Decimal", "Missing", "Store", "Table", "read_table", "require_new_table_file", "write_table"]
