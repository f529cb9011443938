"""The console: a web page, served by the supervisor, for people."""
