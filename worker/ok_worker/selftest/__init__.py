"""`ok doctor --deep`: the device contract, tried on a window of our own."""
