"""Reads the generated code, and relaunches its kernels beside their twins."""
