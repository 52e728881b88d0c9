"""Audit a PCA: arrays in, results out."""
