"""`Harness.batch`: run many tasks, and keep exactly one result for each. It is imported on first use."""
