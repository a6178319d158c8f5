"""The function that a model stands for: its graph, its exact values and its text."""
