"""From the Python arguments of one call to one checked and typed node."""
