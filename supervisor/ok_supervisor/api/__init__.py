"""Loopback HTTP: its guard, its records and the operator API."""
