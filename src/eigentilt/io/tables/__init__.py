"""Files of any table format to a float64 matrix with labels. See docs/inputs.md."""

from eigentilt.io.tables.holes import Missing
from eigentilt.io.tables.reading import read_table
from eigentilt.io.tables.table import Table

__all__ = ["Missing", "Table", "read_table"]
