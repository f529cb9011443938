"""Starting a supervisor, and hosting its core behind its servers."""
