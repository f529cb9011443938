"""A person in control of the target, and writing what they do as a task."""
