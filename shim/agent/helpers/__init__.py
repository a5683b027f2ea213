"""Processes of their own that diverge starts: rerun, fork_server and crash_line."""
