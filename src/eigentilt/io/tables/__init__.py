"""Delimited text to a float64 matrix with labels. See docs/inputs.md."""

from eigentilt.io.tables.table import Missing, Table, read_table

__all__ = ["Missing", "Table", "read_table"]
