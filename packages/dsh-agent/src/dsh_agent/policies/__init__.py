"""Plugins that decide, through the hooks of the loop, when it retries and when it stops."""
