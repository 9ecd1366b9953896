"""Putting new files in the place of old ones, so that nothing is lost."""
