"""What the supervisor and the worker agree on. It imports neither of them."""
