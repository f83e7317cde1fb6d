"""Plumbing that knows nothing about modules."""
