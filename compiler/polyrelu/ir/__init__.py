"""The graphs that the passes hand on, with their printer, validator and reference interpreter."""
