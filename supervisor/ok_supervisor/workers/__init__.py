"""Starting, talking to and ending worker processes."""
