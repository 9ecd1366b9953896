"""Edits. Each is a pure function that runs in linear time and shares what it leaves alone."""
