"""The probe's window on X11."""

import json
import sys
import tkinter as tk
from typing import Any

assert sys.platform != "win32"

from ok_worker.selftest.probe import BUTTON, BUTTON_NAME, FIELD, MARKER, SIZE


def main() -> None:
    root, clicks, keys = tk.Tk(), list[Any](), list[int]()
    root.title(sys.argv[1])
    root.geometry("{}x{}+60+60".format(*SIZE))
    root.configure(background="#208040")
    field, marker = tk.Entry(root), tk.Frame(root, background="white")
    for widget, box in (
        (field, FIELD),
        (marker, MARKER),
        (tk.Button(root, text=BUTTON_NAME), BUTTON),
    ):
        widget.place(x=box.x, y=box.y, width=box.width, height=box.height)
    root.bind(
        "<ButtonPress-1>",
        lambda e: clicks.append([e.x_root - root.winfo_rootx(), e.y_root - root.winfo_rooty()]),
    )
    root.bind("<KeyPress>", lambda event: keys.append(event.keysym_num))

    def answer(*_: object) -> None:
        if not (line := sys.stdin.readline()):
            return root.destroy()
        request = json.loads(line)
        if colour := request.get("colour"):
            root.configure(background=f"#{bytes(colour).hex()}")
        if place := request.get("place"):
            root.geometry("+{}+{}".format(*place))
        if request.get("front"):
            root.lift()
        if request.get("clear"):
            clicks.clear()
            keys.clear()
            field.delete(0, "end")
        root.update_idletasks()
        print(json.dumps({"clicks": clicks, "text": field.get(), "keys": keys}), flush=True)
        return None

    root.wait_visibility()
    root.tk.createfilehandler(sys.stdin, tk.READABLE, answer)
    root.mainloop()


if __name__ == "__main__":
    main()
