"""The task API against widgets that others wrote, with the result checked outside the screen."""
