"""Shows diverge the compiled tensors beside their references, and runs the replays it asks for."""
