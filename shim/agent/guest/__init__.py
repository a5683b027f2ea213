"""Keeps the script from noticing the agent: its signals, output, tracebacks and settings."""
