"""Rows that do not belong: wild ones, forged clusters, and a second group. See docs/maths.md."""
