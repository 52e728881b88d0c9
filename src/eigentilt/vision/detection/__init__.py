"""Detectors: their scores, their calibration and their verdicts."""
