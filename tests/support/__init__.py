"""Real processes for the tests to drive."""
