"""With this file here, pytest puts the project on its import path."""
