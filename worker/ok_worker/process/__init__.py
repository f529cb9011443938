"""The worker as a process: its loop, its link to the supervisor, and its output."""
