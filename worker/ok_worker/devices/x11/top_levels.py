"""The top-level windows: whose they are, and which of them belong to the target."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

import psutil
import xcffib.xproto as xproto

from ok_worker.box import Box
from ok_worker.devices.device import Window
from ok_worker.devices.x11.server import Server, WindowGone


@dataclass(frozen=True)
class TopLevel:
    frame: int  # the child of the root: the window manager's frame, if it made one
    client: int  # the application's own window inside it
    place: Box
    unmanaged: bool  # a menu, a tooltip or a screen locker


def visible_stack(server: Server) -> list[TopLevel]:
    """What is on screen, from the bottom to the top."""
    stack = []
    frames = server.children(server.root)
    for frame, asked in [(frame, server.core.GetWindowAttributes(frame)) for frame in frames]:
        with contextlib.suppress(*WindowGone):
            attributes = asked.reply()
            drawn = attributes._class == xproto.WindowClass.InputOutput
            if drawn and attributes.map_state == xproto.MapState.Viewable:
                client = _client_in(server, frame) or frame
                shadowed = client != frame and server.bytes_of(client, "_GTK_FRAME_EXTENTS")
                place = server.place(client if shadowed else frame, border=True)
                unmanaged = bool(attributes.override_redirect) and client == frame
                stack.append(TopLevel(frame, client, place, unmanaged))
    return stack


def has_manager(server: Server) -> bool:
    masks = server.core.GetWindowAttributes(server.root).reply().all_event_masks
    return bool(masks & xproto.EventMask.SubstructureRedirect)


def application_windows(server: Server) -> list[Window]:
    clients = [top.client for top in visible_stack(server) if not top.unmanaged]
    if has_manager(server):  # it also knows those that are minimised or on another desktop
        clients += server.numbers_of(server.root, "_NET_CLIENT_LIST")
    windows = []
    for client in dict.fromkeys(clients):
        with contextlib.suppress(*WindowGone):
            window = describe(server, client)
            # Toolkits keep 1x1 helper windows, named like the application.
            if (window.title or window.window_class) and server.place(client).area() > 1:
                windows.append(window)
    return windows


def get_title(server: Server, client: int) -> str:
    title = server.bytes_of(client, "_NET_WM_NAME").decode(errors="replace")
    return title or server.bytes_of(client, "WM_NAME").decode("latin-1")


def describe(server: Server, client: int) -> Window:
    exe, pid = "", server.pid_of(client)
    with contextlib.suppress(psutil.Error):
        if pid:
            process = psutil.Process(pid)
            exe = Path(process.exe()).name or process.name()
    is_dialog = bool(server.numbers_of(client, "WM_TRANSIENT_FOR")) or server.has(
        client, "_NET_WM_WINDOW_TYPE", "_NET_WM_WINDOW_TYPE_DIALOG"
    )
    return Window(client, get_title(server, client), exe, _class_of(server, client), is_dialog, pid)


def belongs_to(server: Server, top: TopLevel, target: int, *, private: bool) -> bool:
    """Whether a window is the target or one of its dialogs and menus."""
    owners = [top.client]
    while len(owners) < 8 and (parent := server.numbers_of(owners[-1], "WM_TRANSIENT_FOR")):
        if parent[0] in (0, server.root):
            break
        owners.append(parent[0])
    if target in owners:
        return True
    pid = server.pid_of(target)
    if not (server.same_client(owners[-1], target) or (pid and pid == server.pid_of(owners[-1]))):
        return False
    # On the user's desktop, the application's other main windows hold the user's own work.
    other = describe(server, owners[-1])
    sibling = not other.is_dialog and other.window_class == _class_of(server, target)
    return private or top.unmanaged or not sibling


def _class_of(server: Server, client: int) -> str:
    return server.bytes_of(client, "WM_CLASS").decode("latin-1").rstrip("\0").split("\0")[-1]


def _client_in(server: Server, window: int, depth: int = 3) -> int | None:
    if server.bytes_of(window, "WM_STATE"):
        return window
    for child in server.children(window) if depth else []:
        if server.same_client(child, window) and not server.children(child):
            continue  # a piece of the decoration
        if client := _client_in(server, child, depth - 1):
            return client
    return None
