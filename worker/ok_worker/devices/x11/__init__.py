"""The X11 device."""
