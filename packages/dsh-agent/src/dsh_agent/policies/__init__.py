"""Plugins that steer the loop through its hooks: retries, limits, compaction and the like."""
