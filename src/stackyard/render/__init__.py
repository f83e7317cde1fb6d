"""Pure functions from module data to text. No timestamps, so equal data gives equal files."""
