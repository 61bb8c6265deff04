"""The web UI and its HTTP API: the command `dsh web`, and the bundle `web`."""
