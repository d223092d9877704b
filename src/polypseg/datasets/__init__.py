"""Finding, pairing, splitting and checking labelled frames."""
