"""The session log: its events, what they mean, and where they are kept."""
