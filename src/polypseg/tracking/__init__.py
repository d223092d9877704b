"""From the results of frames over time to findings."""
