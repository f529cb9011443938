"""What a client can ask of the supervisor. MCP and the operator API both dispatch to here."""
