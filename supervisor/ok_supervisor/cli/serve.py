"""`ok mcp` and `ok gui`."""

import contextlib
import sys
from typing import Annotated

from cyclopts import Parameter, validators

from ok_protocol.startup import importing
from ok_supervisor.api.client import Client
from ok_supervisor.app.options import ServeOptions
from ok_supervisor.cli.common import Config, Flag, Folder, project_in

Port = Annotated[
    int | None,
    Parameter(
        help="The first port to try for MCP; 0 takes any. Default: mcp.port, or 8765.",
        validator=validators.Number(gte=0, lte=65535),
    ),
]

_BRIDGE_IDLE_EXIT = 300


def mcp(
    *,
    config: Config = None,
    port: Port = None,
    stdio: Flag = False,
    project: Folder = None,
    idle_exit: Annotated[float | None, Parameter(validator=validators.Number(gt=0))] = None,
    for_bridge: Annotated[bool, Parameter(show=False)] = False,
) -> None:
    """Serve this project to coding agents until Ctrl-C or `ok stop`.

    Args:
        stdio: Speak MCP on standard input and output, starting the supervisor if none runs.
        idle_exit: End after this many seconds with no client and no run. With --stdio: 300.
    """
    chosen = project_in(project, config)
    if stdio:
        with importing():
            import anyio

            from ok_supervisor.mcp.bridge import Bridge

        anyio.run(Bridge(chosen, idle_exit or _BRIDGE_IDLE_EXIT, port).serve)
        return

    from ok_supervisor.app.start import supervise

    with supervise(
        chosen, ServeOptions("mcp", mcp=True, for_bridge=for_bridge, port=port, idle_exit=idle_exit)
    ) as supervisor:
        supervisor.report_boot()
        print(f"MCP server: {supervisor.mcp_url}")
        print(f"Its token is in {supervisor.core.artifacts / 'connection.json'}")
        with contextlib.suppress(KeyboardInterrupt):
            supervisor.wait()


def gui(
    *,
    config: Config = None,
    mcp: Flag = False,
    port: Port = None,
    attach: Flag = False,
    browser: bool = True,
    project: Folder = None,
) -> None:
    """Open the console in a browser, in place of any headless supervisor, until Ctrl-C.

    Args:
        mcp: Also serve MCP, which lets agents run Python with your permissions.
        attach: Only open the console of the supervisor that is running, and leave that as it is.
        browser: Open a browser. The link is printed either way.
    """
    from ok_supervisor.app.console import open_console, run_console

    live = Client.require(project_in(project)) if attach else Client.serving(project_in(project))
    if live and (attach or live.record["mode"] == "gui"):
        if mcp and not attach:
            print("ok: The console is already open. Enable MCP in its settings.", file=sys.stderr)
        open_console(live, browser=browser).join(10)
    else:
        run_console(
            project_in(project, config), ServeOptions("gui", mcp=mcp, port=port), browser=browser
        )
