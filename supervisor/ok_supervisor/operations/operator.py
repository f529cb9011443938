"""Operations for the command line and the console, beyond the agents' tools."""

from collections.abc import Callable
from typing import Any

from ok_protocol.errors import Code, Refusal
from ok_protocol.messages import Attempt
from ok_protocol.queries import CheckSources, Diagnose
from ok_protocol.runs import RunRecord
from ok_supervisor.core.core import Core
from ok_supervisor.operations import preferences, requests
from ok_supervisor.operations.calls import WaitSeconds, in_time
from ok_supervisor.operations.mcp_control import McpControl
from ok_supervisor.operations.tools import Params, Timeout, Tools


class Operator:
    """The operations of the `ok` commands, which the console has too."""

    def __init__(self, core: Core, mcp: McpControl, stop: Callable[[], None]) -> None:
        self._core, self._mcp, self._stop = core, mcp, stop

    async def status(self) -> dict[str, Any]:
        return await Tools(self._core).get_runtime_status() | {"mcp_url": self._mcp.url}

    async def ping(self) -> None:
        """Keep a supervisor with --idle-exit alive."""

    async def bridged(self, tool: str, arguments: dict[str, Any], seconds: float) -> Any:
        """A tool call from `ok mcp --stdio`, which the console's switch governs like any other."""
        if not self._mcp.url:
            raise Refusal(
                Code.MCP_OFF,
                "MCP is turned off for this project. Ask the user to open its console with "
                "`ok gui --attach` and turn on Settings > Basic Options > Enable MCP Server.",
            )
        return await in_time(self._mcp.call, tool, arguments, seconds)

    async def diagnose(self) -> Any:
        return await self._core.query_when_free(Diagnose(), fresh=True)

    async def check_task(self, name: str, params: Params = None) -> str:
        """Returns the name by which a schedule keeps the task."""
        return await requests.checked_name(self._core, name, params or {})

    async def test_notification(self) -> dict[str, Any]:
        await self._core.query(CheckSources())
        error = await self._core.notifier.send_test_message()
        return {"check": "notify", "ok": not error, "detail": error or "a test was delivered"}

    async def list_public_options(self) -> dict[str, list[str]]:
        """Return, by task id, the options that are not secret as the code is now."""
        return requests.map_public_options(await requests.registered_tasks(self._core))

    async def start_task(
        self,
        name: str,
        hooks: bool = False,
        scheduled: bool = False,
        params: Params = None,
        timeout: Timeout = None,
        wait: WaitSeconds = 0,
        environment: dict[str, str] | None = None,
        until_stopped: bool = False,
        exit_after: bool = False,
    ) -> RunRecord:
        """Run a task as a new supervisor would, at once or when the scheduler gets to it."""
        request = await requests.named_attempt(self._core, name)
        job = request.job
        assert isinstance(job, Attempt)
        job.fresh, job.environment, job.hooks = True, environment, hooks
        job.until_stopped = until_stopped
        job.exit_after = "never" if hooks else "always" if exit_after else "as_saved"
        request.queued, request.timeout = scheduled, timeout
        requests.give_params(self._core, request, params)
        return await self._core.submit(request, wait)

    async def debugging(self) -> bool:
        return self._core.state.settings.debug

    async def set_scheduler(self, running: bool) -> None:
        self._core.set_scheduler(running)
        preferences.choose(self._core, preferences.PAUSED, None if running else True)

    async def resume(self) -> None:
        self._core.resume()

    async def kill_worker(self) -> dict[str, Any]:
        """Kill the worker at once, with no cleanup."""
        return {"state": "killed", "pid": await self._core.kill_worker("Stopped by an operator.")}

    async def stop_supervisor(self) -> None:
        self._stop()
