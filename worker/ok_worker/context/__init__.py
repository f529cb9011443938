"""What `self.executor` is: the clock, frames, the device session and the trace."""
