"""From one frame to one `Result`."""
