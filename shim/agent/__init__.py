"""The part of diverge that runs inside the script's interpreter.

It hooks the compiler and runs references. diverge itself, the C program, measures what the agent
shows it and decides what to ask for next. protocol.py specifies the exchange.
"""
