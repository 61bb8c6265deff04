"""Interactive programs, on a terminal that lasts between calls."""
