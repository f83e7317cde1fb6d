"""Options in, reports out."""
