"""`ok demo`: a small application, a project for it, and a client that plays the agent."""
