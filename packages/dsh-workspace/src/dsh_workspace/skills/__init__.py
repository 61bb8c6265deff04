"""Instructions for particular tasks, which a model loads when it needs them."""
