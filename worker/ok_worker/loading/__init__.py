"""Loading a project's config and tasks, and the one way that a task is made and run."""
