"""Reads what people write: site files, application folders and locks."""
