"""Recipes, the training loop and export. Needs the `train` extra."""
