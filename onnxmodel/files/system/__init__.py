"""What differs between operating systems: opening, mapping, locking and renaming files."""
