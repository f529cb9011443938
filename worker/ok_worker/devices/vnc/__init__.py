"""A screen that speaks VNC: a small client written from RFC 6143."""
