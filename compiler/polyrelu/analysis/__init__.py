"""Values, ranges and sensitivities of graphs, and the forecast of the bound that the checker will prove."""
