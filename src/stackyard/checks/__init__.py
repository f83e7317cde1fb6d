"""Proves that a module tree works, on this machine or in jobs."""
