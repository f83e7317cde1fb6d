"""The ways in which an entry of a site file becomes an install. route.py says what one is."""
