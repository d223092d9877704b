"""The HTTP API and its one page. Needs the `web` extra."""
