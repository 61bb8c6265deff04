"""The default session store: one SQLite file in dsh's home."""
