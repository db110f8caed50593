"""The saved-model format, and files that appear whole or not at all."""
