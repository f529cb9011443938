"""The disposable process: project code, capture, recognition and input."""
