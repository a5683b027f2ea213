"""Hooks PyTorch, and follows the script's own compiles and calls."""
