"""The accessibility tree: one contract, and a source for each platform."""
