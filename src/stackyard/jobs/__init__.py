"""Batch jobs: what to ask for, how each scheduler spells it, and running jobs of our own."""
