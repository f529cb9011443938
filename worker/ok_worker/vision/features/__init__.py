"""A project's named features, and searching for them in a frame."""
