"""What is known of each value before the model runs: its type, shape and small contents."""
