"""What a model file holds, and its strict reader."""
