"""The architectures. Needs the `train` extra."""
