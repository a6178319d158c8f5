"""Load, run and check polyrelu models. Imports nothing from the compiler."""
