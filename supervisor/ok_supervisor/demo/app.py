"""The demo's application. It draws itself with Pillow's own font, so it needs none installed."""

import sys

from PIL import Image, ImageDraw, ImageFont

TITLE = "ok-runtime demo"
SIZE = (640, 400)

_INK, _PAPER, _PANEL, _ACCENT = "#1c2330", "#f4f6f9", "#ffffff", "#2563eb"
_PLACES = {
    "Settings": (500, 20, 620, 60),
    "Show details": (180, 170, 360, 200),
    "Cancel": (250, 260, 350, 296),
    "Save": (364, 260, 464, 296),
}


class Notes:
    """The demo application's state, and how it is drawn."""

    def __init__(self) -> None:
        self.saved = self.ticked = self.open = False

    def click(self, x: int, y: int) -> None:
        hit = next((n for n, (a, b, c, d) in _PLACES.items() if a <= x < c and b <= y < d), None)
        if not self.open:
            self.open, self.ticked = hit == "Settings", self.saved
        elif hit == "Show details":
            self.ticked = not self.ticked
        elif hit in ("Save", "Cancel"):
            self.saved, self.open = self.ticked if hit == "Save" else self.saved, False

    def escape(self) -> None:
        self.open = False

    def draw(self) -> Image.Image:
        picture = Image.new("RGB", SIZE, _PAPER)
        pen = ImageDraw.Draw(picture)

        def write(x: float, y: float, text: str, size: int = 18, **style: str) -> None:
            font = ImageFont.load_default(size)
            pen.text((x, y), text, style.get("ink", _INK), font, style.get("anchor", "lm"))

        def button(name: str, fill: str = _ACCENT) -> None:
            left, top, right, bottom = _PLACES[name]
            pen.rounded_rectangle(_PLACES[name], 6, fill)
            write((left + right) / 2, (top + bottom) / 2, name, ink=_PANEL, anchor="mm")

        write(24, 40, "Notes", 28)
        write(24, 370, f"Details: {'on' if self.saved else 'off'}")
        button("Settings")
        if self.open:
            pen.rounded_rectangle((156, 90, 484, 316), 10, _PANEL, "#b6bfcc")
            write(180, 126, "Preferences", 22)
            pen.rectangle((180, 174, 202, 196), _PANEL, _INK, 2)
            if self.ticked:
                pen.line((185, 185, 190, 191, 198, 179), _ACCENT, 3)
            write(214, 185, "Show details")
            button("Cancel", "#5b6472")
            button("Save")
        return picture


def _show_with_tk(notes: Notes) -> None:
    import tkinter

    from PIL import ImageTk

    window = tkinter.Tk()
    window.title(TITLE)
    window.resizable(False, False)
    photo = ImageTk.PhotoImage(notes.draw())
    tkinter.Label(window, image=photo, borderwidth=0).pack()

    def react(event: tkinter.Event[tkinter.Misc]) -> None:
        notes.escape() if event.keysym == "Escape" else notes.click(event.x, event.y)
        photo.paste(notes.draw())

    window.bind("<Button-1>", react)
    window.bind("<Escape>", react)
    window.mainloop()


def _show_with_xcb(notes: Notes) -> None:
    """Linux distributions ship Python without Tk."""
    import xcffib
    from xcffib import xproto

    connection = xcffib.connect()
    core, screen = connection.core, connection.get_setup().roots[connection.pref_screen]
    window, pen = connection.generate_id(), connection.generate_id()
    mask = xproto.EventMask.Exposure | xproto.EventMask.ButtonPress | xproto.EventMask.KeyPress
    core.CreateWindow(0, window, screen.root, 80, 80, *SIZE, 0, 1, 0, xproto.CW.EventMask, [mask])
    core.ChangeProperty(0, window, xproto.Atom.WM_NAME, xproto.Atom.STRING, 8, len(TITLE), TITLE)
    core.CreateGC(pen, window, 0, [])
    core.MapWindow(window)
    while True:
        connection.flush()
        event = connection.wait_for_event()
        if isinstance(event, xproto.ButtonPressEvent):
            notes.click(event.event_x, event.event_y)
        elif isinstance(event, xproto.KeyPressEvent):
            keysym = core.GetKeyboardMapping(event.detail, 1).reply().keysyms[0]
            if keysym == 0xFF1B:
                notes.escape()
        picture = notes.draw()
        for top in range(0, SIZE[1], 100):  # a request holds 256 KB
            strip = picture.crop((0, top, SIZE[0], top + 100)).tobytes("raw", "BGRX")
            core.PutImage(
                2, window, pen, SIZE[0], 100, 0, top, 0, screen.root_depth, len(strip), strip
            )


if __name__ == "__main__":
    (_show_with_tk if sys.platform == "win32" else _show_with_xcb)(Notes())
