"""What the supervisor owns on screen: the private display and the target application."""
