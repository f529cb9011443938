"""A Tk application to automate. It notes the input that it gets, and runs what a test asks.

Usage: target_app.py TITLE [GEOMETRY]. It prints the loopback port that it takes requests on.
"""

import json
import socket
import sys
import time
import tkinter as tk

root = tk.Tk(className="OkTarget")
root.title(sys.argv[1])
root.geometry(sys.argv[2] if len(sys.argv) > 2 else "480x320+200+150")
canvas = tk.Canvas(root, background="white", highlightthickness=0)
canvas.pack(fill="both", expand=True)
canvas.create_rectangle(0, 0, 10, 10, fill="#ff0000", width=0)
entry = tk.Entry(root, font=("Helvetica", -16))
entry.place(x=20, y=280, width=440, height=28)
events = []


def note(kind, event):
    window = event.widget.winfo_toplevel() if hasattr(event.widget, "winfo_toplevel") else root
    events.append(
        {
            "kind": kind,
            "window": window.title() if hasattr(window, "title") else "",
            "at": [event.x_root - window.winfo_rootx(), event.y_root - window.winfo_rooty()],
            "button": event.num,
            "key": event.keysym,
            "delta": event.delta,
            "time": time.time(),
            "stamp": event.time,
        }
    )


for kind, sequence in {
    "press": "<ButtonPress>",
    "release": "<ButtonRelease>",
    "drag": "<B1-Motion>",
    "wheel": "<MouseWheel>",
    "down": "<KeyPress>",
    "up": "<KeyRelease>",
}.items():
    root.bind_all(sequence, lambda event, kind=kind: note(kind, event), add=True)


def drop_echo(event, last=[""]):  # noqa: B006
    """Wine reports a Unicode character a second time, as if its code were a key's."""
    echo = last[0] and event.keycode == ord(last[0][0])
    last[0] = event.char if event.keycode == 0 else ""
    return "break" if echo else None


entry.bind("<KeyPress>", drop_echo)


def label(text, x, y, size=18, tag=None):
    canvas.create_text(x, y, text=text, anchor="nw", font=("Helvetica", -size), tags=tag or text)


def dialog(geometry, colour="#00ff00", title="Dialog"):
    """A modal dialog, at a place relative to the client area, that a click closes."""
    width, height, x, y = geometry
    top = tk.Toplevel(root, background=colour)
    top.title(title)
    top.transient(root)
    top.geometry(f"{width}x{height}+{root.winfo_rootx() + x}+{root.winfo_rooty() + y}")
    top.bind("<ButtonRelease-1>", lambda event: top.after(1, top.destroy))
    top.wait_visibility()
    top.grab_set()


def serve():
    try:
        connection, _ = listener.accept()
    except BlockingIOError:
        root.after(3, serve)
        return
    with connection, connection.makefile("rwb") as stream:
        connection.setblocking(True)
        try:
            root.update()
            answer = {"value": eval(json.loads(stream.readline()), globals())}
            root.update()
        except Exception as error:  # noqa: BLE001
            answer = {"error": repr(error)}
        root.after(3, serve)
        stream.write(json.dumps(answer, default=repr).encode() + b"\n")


listener = socket.create_server(("127.0.0.1", 0))
listener.setblocking(False)
root.wait_visibility()
root.update()
entry.focus_set()
print(listener.getsockname()[1], flush=True)
serve()
root.mainloop()
