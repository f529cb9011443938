"""Finding running MCP servers."""

from ok_supervisor.api.records import discover_mcp_servers

__all__ = ["discover_mcp_servers"]
