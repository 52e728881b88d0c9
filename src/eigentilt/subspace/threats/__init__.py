"""What an adversary may do to a table: a file for each threat."""

from eigentilt.subspace.threats.any_rank import AnyRank
from eigentilt.subspace.threats.delete_rows import DeleteRows
from eigentilt.subspace.threats.edit_columns import EditColumns
from eigentilt.subspace.threats.edit_row import EditRow
from eigentilt.subspace.threats.insert_rows import InsertRows
from eigentilt.subspace.threats.per_cell import PerCell
from eigentilt.subspace.threats.rank_one import RankOne
from eigentilt.subspace.threats.threat import Threat

__all__ = ["AnyRank", "DeleteRows", "EditColumns", "EditRow", "InsertRows", "PerCell", "RankOne", "Threat"]
