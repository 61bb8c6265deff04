"""The task runner on Temporal: one workflow for each task, which holds nothing but the id of its session."""
