"""Running tasks on pictures: no display, no supervisor, and no input sent."""
