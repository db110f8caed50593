"""The speed of reading tables."""
