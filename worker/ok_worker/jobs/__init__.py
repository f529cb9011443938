"""What the supervisor can have a worker do: attempts, reloads, queries and triggers."""
