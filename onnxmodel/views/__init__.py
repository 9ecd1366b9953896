"""Models as people read them: a summary, a listing and drawings."""
