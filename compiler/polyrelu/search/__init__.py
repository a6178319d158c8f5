"""Proposers of square programs, and the cost model that ranks them."""
