"""Searches for strong attacks, where no closed form gives the best."""
