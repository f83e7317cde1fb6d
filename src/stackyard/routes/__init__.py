"""The three ways in which an entry of a site file becomes an install."""
