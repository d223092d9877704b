"""What Python and the command line both call: `evaluate`, `compare`, `check` and `train`."""
