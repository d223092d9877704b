"""The folder that `predict` writes. No other package knows its files."""
