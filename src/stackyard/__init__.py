"""Publishes machine-learning software on clusters as tested environment modules."""
