"""The window that the runtime benchmarks drive. Usage: target.py TITLE WIDTH HEIGHT [busy|moving]

Settings opens a panel with a box to tick and Save. Clicking the top left corner makes a sign appear
0.3 s later. It prints the time of each click and of each appearance.
"""

import sys
import time
import tkinter as tk

title, width, height, *mode = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), *sys.argv[4:]
root = tk.Tk()
root.title(title)
root.geometry(f"{width}x{height}+0+0")
canvas = tk.Canvas(root, background="#f4f6f9", highlightthickness=0)
canvas.pack(fill="both", expand=True)
state = {"open": False, "ticked": False, "saved": False, "sign": False}

if mode == ["busy"]:
    import cv2
    import numpy as np

    grains = (
        np.random.default_rng(n).integers(0, 86, (height // n, width // n, 3), np.uint8)
        for n in (2, 9, 60)
    )
    scenery = sum(cv2.resize(grain, (width, height)) for grain in grains)
    backdrop = tk.PhotoImage(data=cv2.imencode(".ppm", scenery)[1].tobytes())
    canvas.create_image(0, 0, image=backdrop, anchor="nw")


def text(x, y, words, colour="#1c2330"):
    canvas.create_text(
        x, y, text=words, fill=colour, anchor="w", font=("Helvetica", -20), tags="ui"
    )


def button(x, y, words):
    canvas.create_rectangle(x, y, x + 120, y + 40, fill="#2563eb", width=0, tags="ui")
    text(x + 20, y + 20, words, "white")


def draw():
    canvas.delete("ui")
    button(500, 20, "Settings")
    canvas.create_rectangle(12, 350, 170, 390, fill="#f4f6f9", width=0, tags="ui")
    text(24, 370, f"Details: {'on' if state['saved'] else 'off'}")
    if state["sign"]:
        button(700, 300, "Ready")
    if state["open"]:
        canvas.create_rectangle(156, 90, 500, 316, fill="white", tags="ui")
        text(180, 126, "Preferences")
        canvas.create_rectangle(180, 174, 202, 196, width=2, tags="ui")
        if state["ticked"]:
            canvas.create_rectangle(185, 179, 197, 191, fill="#2563eb", width=0, tags="ui")
        text(214, 185, "Show details")
        button(364, 260, "Save")
    root.update_idletasks()


def show_sign():
    state["sign"] = True
    draw()
    print("sign", time.time(), flush=True)


def click(event):
    print("click", time.time(), flush=True)
    if event.x < 50 and event.y < 50:
        state["sign"] = False
        root.after(300, show_sign)
    elif not state["open"]:
        state.update(open=event.x > 500 and event.y < 60, ticked=state["saved"])
    elif 170 < event.y < 200:
        state["ticked"] = not state["ticked"]
    elif event.y > 260:
        state.update(open=False, saved=state["ticked"])
    draw()


def animate(step=0):
    canvas.delete("ball")
    canvas.create_oval(step % 500, 500, step % 500 + 60, 560, fill="orange", tags="ball")
    root.after(33, animate, step + 7)


canvas.bind("<Button-1>", click)
draw()
if mode == ["moving"]:
    animate()
root.wait_visibility()
root.update()
print("ready", flush=True)
root.mainloop()
