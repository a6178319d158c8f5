"""Running a model, and testing whether a runtime keeps its bound."""
