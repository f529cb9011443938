"""The long-lived process: run records, workers, and the servers in front of them."""
