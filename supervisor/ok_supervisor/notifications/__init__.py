"""Storing notifications durably, and delivering them through apprise."""
