"""What an adversary may do to a table: a file for each threat."""

from eigentilt.subspace.threats.any_rank import AnyRank
from eigentilt.subspace.threats.rank_one import RankOne
from eigentilt.subspace.threats.threat import Threat

__all__ = ["AnyRank", "RankOne", "Threat"]
