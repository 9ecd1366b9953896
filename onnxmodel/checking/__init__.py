"""`check`: the rules of meaning, which opening a model never applies."""
