"""Devices see and operate a target. They know nothing of tasks."""
