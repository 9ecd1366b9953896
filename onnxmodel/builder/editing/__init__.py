"""Changing a graph that is already there. The changing graph is called the draft."""
