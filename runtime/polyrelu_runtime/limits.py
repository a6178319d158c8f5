"""Limits on what a problem or a model may hold. docs/limits.md lists them for users."""

MAX_DEGREE = 10_000
MAX_VARIABLES = 2_000
MAX_OUTPUTS = 10_000
MAX_NODES = 5_000_000
MAX_NUMBER_BITS = 40_000  # of a numerator or a denominator
MAX_NONZEROS = 30_000_000
MAX_DEPTH = 20_000
