"""The default for a user's own distance."""
