"""Describes a call that has a finding, for `diverge extract` to write a script from."""
