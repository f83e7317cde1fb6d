"""What a deployed root holds on disk."""
