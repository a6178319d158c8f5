"""Compile a polynomial to a small ReLU network with a proven error bound."""
