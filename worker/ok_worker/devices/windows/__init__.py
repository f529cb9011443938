"""The Windows device."""
