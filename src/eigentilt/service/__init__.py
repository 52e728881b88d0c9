"""Screening over HTTP."""
