"""The pipeline: lower, schedule, square, budget, expand, pad and count."""
