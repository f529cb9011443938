"""Questions for Windows about its windows, processes and desktop. All in physical pixels."""

import contextlib
import ctypes
import re
import sys
from ctypes import wintypes
from pathlib import PureWindowsPath
from typing import Any

assert sys.platform == "win32"

import cachetools.func
import psutil
import pywintypes
import win32api
import win32con
import win32gui
import win32process
import win32security
import win32ts

from ok_worker.box import Box
from ok_worker.devices.device import Window

WinError = pywintypes.error

# Private instances, so that these prototypes change no other library's calls.
user32 = ctypes.WinDLL("user32", use_last_error=True)
_kernel32, _dwm, _shcore = map(ctypes.WinDLL, ("kernel32", "dwmapi", "shcore"))
_HWND, _DWORD, _POINTER = wintypes.HWND, wintypes.DWORD, ctypes.c_void_p
_PROTOTYPES: list[tuple[Any, Any, list[Any]]] = [
    (user32.SetProcessDpiAwarenessContext, wintypes.BOOL, [wintypes.HANDLE]),
    (user32.SetThreadDpiAwarenessContext, wintypes.HANDLE, [wintypes.HANDLE]),
    (user32.OpenInputDesktop, wintypes.HANDLE, [_DWORD, wintypes.BOOL, _DWORD]),
    (user32.CloseDesktop, wintypes.BOOL, [wintypes.HANDLE]),
    (user32.GetAncestor, _HWND, [_HWND, wintypes.UINT]),
    (user32.RealChildWindowFromPoint, _HWND, [_HWND, wintypes.POINT]),
    (user32.GetDpiForWindow, wintypes.UINT, [_HWND]),
    (
        _shcore.GetDpiForMonitor,
        ctypes.c_long,
        [wintypes.HMONITOR, ctypes.c_int, _POINTER, _POINTER],
    ),
    (user32.GetWindow, _HWND, [_HWND, wintypes.UINT]),
    (user32.GetLastActivePopup, _HWND, [_HWND]),
    (user32.SetForegroundWindow, wintypes.BOOL, [_HWND]),
    (user32.ShowWindowAsync, wintypes.BOOL, [_HWND, ctypes.c_int]),
    (user32.IsHungAppWindow, wintypes.BOOL, [_HWND]),
    (user32.PrintWindow, wintypes.BOOL, [_HWND, wintypes.HDC, wintypes.UINT]),
    (
        user32.SendMessageTimeoutW,
        wintypes.LPARAM,
        [
            _HWND,
            wintypes.UINT,
            wintypes.WPARAM,
            wintypes.LPARAM,
            wintypes.UINT,
            wintypes.UINT,
            _POINTER,
        ],
    ),
    (user32.GetGUIThreadInfo, wintypes.BOOL, [_DWORD, _POINTER]),
    (user32.GetKeyboardLayout, wintypes.HKL, [_DWORD]),
    (user32.VkKeyScanExW, wintypes.SHORT, [wintypes.WCHAR, wintypes.HKL]),
    (user32.MapVirtualKeyExW, wintypes.UINT, [wintypes.UINT, wintypes.UINT, wintypes.HKL]),
    (user32.PostMessageW, wintypes.BOOL, [_HWND, wintypes.UINT, wintypes.WPARAM, wintypes.LPARAM]),
    (
        _kernel32.QueryFullProcessImageNameW,
        wintypes.BOOL,
        [wintypes.HANDLE, _DWORD, _POINTER, _POINTER],
    ),
    (_dwm.DwmGetWindowAttribute, ctypes.c_long, [_HWND, _DWORD, _POINTER, _DWORD]),
]
for _function, _result, _parameters in _PROTOTYPES:
    _function.restype, _function.argtypes = _result, _parameters

LOCKED = (
    "The desktop is locked or disconnected, or shows a consent prompt, so nothing can be seen or "
    "sent. Unlock it; "
    "for unattended runs, keep the session signed in and connected."
)

_PER_MONITOR_V2 = -4
_EXTENDED_FRAME_BOUNDS, _CLOAKED = 9, 14
_QUERY_LIMITED_INFORMATION = 0x1000
_CLICK_THROUGH = win32con.WS_EX_LAYERED | win32con.WS_EX_TRANSPARENT
_DIALOG_CLASS, _STORE_FRAME_CLASS, _CORE_CLASS = (
    "#32770",
    "ApplicationFrameWindow",
    "Windows.UI.Core.CoreWindow",
)
GHOST_CLASS = "Ghost"  # of what Windows shows in place of a window that does not respond


def become_dpi_aware() -> None:
    """Otherwise Windows scales the coordinates of a monitor that is not at 100%."""
    user32.SetProcessDpiAwarenessContext(_PER_MONITOR_V2)  # refused if it was set before
    user32.SetThreadDpiAwarenessContext(_PER_MONITOR_V2)


def desktop_is_locked() -> bool:
    """True while input goes to the sign-in or consent screen, which we may not open."""
    if _is_disconnected():
        return True
    desktop = user32.OpenInputDesktop(0, False, win32con.DESKTOP_READOBJECTS)
    if desktop:
        user32.CloseDesktop(desktop)
    with contextlib.suppress(WinError):  # the lock screen's picture is on the ordinary desktop
        front = win32gui.GetForegroundWindow()
        if front and win32gui.GetClassName(front) == _CORE_CLASS:
            return not desktop or describe(front).exe.lower() == "lockapp.exe"
    return not desktop


@cachetools.func.ttl_cache(1, ttl=0.5)  # it is a call to another process
def _is_disconnected() -> bool:
    """A remote session that nobody is connected to still has its desktop, and draws nothing."""
    with contextlib.suppress(WinError):
        here = win32ts.WTS_CURRENT_SERVER_HANDLE, win32ts.WTS_CURRENT_SESSION
        state: object = win32ts.WTSQuerySessionInformation(*here, win32ts.WTSConnectState)
        return state == win32ts.WTSDisconnected
    return False


def monitor_dpi(handle: int) -> int:
    monitor = win32api.MonitorFromWindow(handle, win32con.MONITOR_DEFAULTTONEAREST)
    across, down = wintypes.UINT(96), wintypes.UINT()
    _shcore.GetDpiForMonitor(int(monitor), 0, ctypes.byref(across), ctypes.byref(down))
    return across.value


def stretch_of(handle: int) -> float:
    """By how much Windows enlarges a window that draws for another DPI than its monitor's."""
    own = int(user32.GetDpiForWindow(handle))
    return monitor_dpi(handle) / own if own else 1


def layout_of(handle: int) -> int:
    """The keyboard layout that a window's thread uses."""
    return int(user32.GetKeyboardLayout(thread_of(handle) if handle else 0) or 0)


def holds_the_pointer(place: Box) -> bool:
    """Whether a program has confined the pointer to somewhere in this place."""
    rect = wintypes.RECT()
    user32.GetClipCursor(ctypes.byref(rect))
    clip = _box((rect.left, rect.top, rect.right, rect.bottom))
    return place.contains(clip) and (clip != virtual_screen() or not win32gui.GetCursorInfo()[0])


def sleeps_when_covered(handle: int) -> bool:
    """Chromium, and so Electron, stops drawing a window that others hide, unless told not to."""
    if not str(win32gui.GetClassName(handle)).startswith("Chrome_WidgetWin"):
        return False
    with contextlib.suppress(psutil.Error):
        options = " ".join(psutil.Process(pid_of(handle)).cmdline())
        return not re.search(
            "backgrounding-occluded-windows|disable-features=\\S*WinOcclusion", options
        )
    return True


def virtual_screen() -> Box:
    """All monitors together. Its origin is negative if one is left of, or above, the primary."""
    x, y, width, height = (win32api.GetSystemMetrics(n) for n in range(76, 80))
    return Box(x, y, width, height)


def on_a_monitor(place: Box) -> bool:
    """Whether monitors show all of a rectangle. The virtual screen may have holes."""
    monitors = (_box(rect) for _, _, rect in win32api.EnumDisplayMonitors())
    return sum(part.area() for m in monitors if (part := m.intersection(place))) >= place.area()


def monitor_of(handle: int) -> Box:
    monitor = win32api.MonitorFromWindow(handle, win32con.MONITOR_DEFAULTTONEAREST)
    return _box(win32api.GetMonitorInfo(int(monitor))["Monitor"])


def shown_windows() -> list[int]:
    """The visible top-level windows, from the top of the stack to the bottom."""
    handles: list[int] = []
    win32gui.EnumWindows(lambda handle, _: handles.append(handle) or True, None)  # type: ignore[func-returns-value]
    return [handle for handle in handles if win32gui.IsWindowVisible(handle)]


def is_cloaked(handle: int) -> bool:
    """A window on another virtual desktop, or a suspended store app, is "visible" and not there."""
    cloaked = _DWORD()
    _dwm.DwmGetWindowAttribute(handle, _CLOAKED, ctypes.byref(cloaked), ctypes.sizeof(cloaked))
    return bool(cloaked.value)


def is_solid(handle: int) -> bool:
    """False for what neither hides pixels nor takes clicks: overlays, shadows and the like."""
    extended = win32gui.GetWindowLong(handle, win32con.GWL_EXSTYLE)
    see_through = extended & _CLICK_THROUGH == _CLICK_THROUGH
    return not (see_through or win32gui.IsIconic(handle) or is_cloaked(handle))


def client_place(handle: int) -> Box | None:
    """The client area on screen; None if it has no width or no height."""
    _, _, width, height = win32gui.GetClientRect(handle)
    if not (width and height):
        return None
    # Both corners, since a right-to-left window counts from the right.
    (x1, y1), (x2, y2) = (win32gui.ClientToScreen(handle, p) for p in ((0, 0), (width, height)))
    return Box(min(x1, x2), y1, abs(x2 - x1), y2 - y1)


def window_place(handle: int) -> Box:
    """The whole window, which includes an invisible border for resizing."""
    return _box(win32gui.GetWindowRect(handle))


def visible_place(handle: int) -> Box:
    rect = wintypes.RECT()
    if _dwm.DwmGetWindowAttribute(
        handle, _EXTENDED_FRAME_BOUNDS, ctypes.byref(rect), ctypes.sizeof(rect)
    ):
        return window_place(handle)
    return _box((rect.left, rect.top, rect.right, rect.bottom))


def top_level(handle: int) -> int:
    return int(user32.GetAncestor(handle, win32con.GA_ROOT) or 0)


def owners(handle: int) -> list[int]:
    chain: list[int] = []
    while len(chain) < 16 and (handle := user32.GetWindow(handle, win32con.GW_OWNER)):
        chain.append(handle)
    return chain


def thread_of(handle: int) -> int:
    return int(win32process.GetWindowThreadProcessId(handle)[0])


def pid_of(handle: int) -> int:
    return int(win32process.GetWindowThreadProcessId(handle)[1])


def belongs_to(handle: int, target: int) -> bool:
    """Whether a window is one of the target's dialogs or menus, and not another main window."""
    if target in owners(handle):
        return True
    # By thread, not process: Explorer's windows share theirs with the taskbar.
    if thread_of(handle) != thread_of(target):
        return False
    outermost = [handle, *filter(win32gui.IsWindowVisible, owners(handle))][-1]
    style = win32gui.GetWindowLong(outermost, win32con.GWL_STYLE)
    tool = win32gui.GetWindowLong(outermost, win32con.GWL_EXSTYLE) & win32con.WS_EX_TOOLWINDOW
    bare_popup = (
        style & win32con.WS_POPUP or tool
    ) and style & win32con.WS_CAPTION != win32con.WS_CAPTION
    return bool(bare_popup) or win32gui.GetClassName(outermost) != win32gui.GetClassName(target)


def describe(handle: int) -> Window:
    window_class = str(win32gui.GetClassName(handle))
    owned = any(map(win32gui.IsWindowVisible, owners(handle)))
    exe = ""
    with contextlib.suppress(WinError):
        # A store app's frame belongs to ApplicationFrameHost.exe, and the app has a window in it.
        inner = window_class == _STORE_FRAME_CLASS and win32gui.FindWindowEx(
            handle, 0, _CORE_CLASS, None
        )
        process = win32api.OpenProcess(_QUERY_LIMITED_INFORMATION, False, pid_of(inner or handle))
        path, size = ctypes.create_unicode_buffer(32768), _DWORD(32768)
        if _kernel32.QueryFullProcessImageNameW(int(process), 0, path, ctypes.byref(size)):
            exe = PureWindowsPath(path.value).name
    title = win32gui.GetWindowText(handle)
    is_dialog = owned or window_class == _DIALOG_CLASS
    return Window(handle, title, exe, window_class, is_dialog, pid_of(handle))


def outranks_us(handle: int) -> bool:
    """Whether Windows would drop our input to a window, which it does without telling us."""
    ours = _is_elevated(win32api.GetCurrentProcess())
    try:
        theirs = _is_elevated(
            win32api.OpenProcess(_QUERY_LIMITED_INFORMATION, False, pid_of(handle))
        )
    except WinError as error:
        theirs = error.winerror == 5  # access denied: its token is above us
    return theirs and not ours


def _is_elevated(process: int) -> bool:
    token = win32security.OpenProcessToken(process, win32security.TOKEN_QUERY)  # it closes itself
    return bool(win32security.GetTokenInformation(token, win32security.TokenElevation))


def _box(rect: tuple[int, int, int, int]) -> Box:
    left, top, right, bottom = rect
    return Box(left, top, max(right - left, 0), max(bottom - top, 0))
