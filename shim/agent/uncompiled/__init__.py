"""Runs a compiled call again as the user's own Python, and as Dynamo captured it."""
