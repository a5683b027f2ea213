"""Records eager as a program, and evaluates it in any precision from any known tensors."""
