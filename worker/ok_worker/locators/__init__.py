"""Resolving locators and regions, and the one wait loop."""
