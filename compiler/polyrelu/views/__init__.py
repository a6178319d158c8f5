"""Ways to look at a model and at the passes that made it."""
