"""The elements of tensors and attributes: how they are stored, and how numpy sees them."""
