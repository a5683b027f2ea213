"""Compiles each graph a second time, to plan where each op's result can be seen."""
