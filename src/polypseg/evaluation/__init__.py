"""Metrics, protocols and comparison. Needs no torch."""
