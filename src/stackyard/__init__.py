"""Publishes machine-learning software on clusters as tested environment modules."""

__version__ = "0.1.0"
