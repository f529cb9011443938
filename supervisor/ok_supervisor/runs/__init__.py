"""One run: taking it through a worker, and what it leaves on disk."""
