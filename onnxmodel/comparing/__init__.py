"""`diff`: what differs between two objects of the model."""
