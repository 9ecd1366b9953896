"""What `load` needs for streams, URLs and outlines."""
