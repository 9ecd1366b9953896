"""What a model's names refer to: scopes, order, function lookup and fresh names."""
