"""`GraphBuilder`: Python calls in, nodes out."""
