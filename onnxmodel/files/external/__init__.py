"""External data: where it may lie, tying tensors to it, and laying it out anew."""
