"""The supervisor's core: the project's state, the queue of runs, and whose turn it is."""
