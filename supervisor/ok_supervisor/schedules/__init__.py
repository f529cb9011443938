"""Running tasks at set times: what is stored, when it is due, and starting at log-in."""
