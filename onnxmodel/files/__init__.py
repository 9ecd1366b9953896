"""Loading and saving: paths, streams, mapped files and external data."""
