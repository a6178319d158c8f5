"""The graphs that the passes hand on, with their printer and their validator."""
