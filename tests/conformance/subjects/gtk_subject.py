"""Usage: gtk_subject.py 3.0|4.0 ORACLE_PORT."""

import sys

import gi
from oracle_client import PLANS, ROW_HEIGHT, ROWS, Subject

gi.require_version("Gtk", sys.argv[1])
from gi.repository import GLib, Gtk  # noqa: E402

IS_GTK4 = sys.argv[1] == "4.0"


def show_window(window, child):
    window.set_child(child) if IS_GTK4 else (window.add(child), window.show_all())
    window.present()


def create_button(label, action):
    button = Gtk.Button(label=label)
    button.connect("clicked", action)
    return button


class GtkSubject(Subject):
    def __init__(self):
        self.window = Gtk.Window(title="Subject", default_width=720, default_height=480)
        self.canvas, self.status, self.form, self.offset = Gtk.Fixed(), Gtk.Label(), None, 0
        self.canvas.put(self.status, 600, 4)
        super().__init__()
        show_window(self.window, self.canvas)

    def call_later(self, delay_ms, function):
        GLib.timeout_add(delay_ms, lambda: function() and False)

    def build_form(self, values):
        if self.form:
            self.canvas.remove(self.form)
        self.form = form = Gtk.Grid(
            column_spacing=24, row_homogeneous=True, height_request=7 * ROW_HEIGHT
        )
        self.texts = {
            name: Gtk.Entry(text=values[name], valign=Gtk.Align.CENTER)
            for name in ("customer", "note")
        }
        if IS_GTK4:
            self.plan = Gtk.DropDown.new_from_strings(PLANS)
            self.plan.set_selected(PLANS.index(values["plan"]))
        else:
            self.plan = Gtk.ComboBoxText()
            for plan in PLANS:
                self.plan.append(plan, plan)
            self.plan.set_active_id(values["plan"])
        for index, (name, field) in enumerate({**self.texts, "plan": self.plan}.items()):
            form.attach(
                Gtk.Label(label=name.title(), mnemonic_widget=field, xalign=0), 0, index, 1, 1
            )
            form.attach(field, 1, index, 1, 1)
        self.checkboxes = {
            name: Gtk.CheckButton(label=name.title(), active=values[name])
            for name in ("gift", "rush")
        }
        buttons = (
            create_button("Discard all", self.discard_form),
            create_button("Save", self.save_form),
        )
        for index, control in enumerate([*self.checkboxes.values(), *buttons], 3):
            form.attach(control, 1, index, 1, 1)
        self.row_labels = [Gtk.Label(width_request=140, xalign=0.8) for _ in ROWS]
        for index, label in enumerate(self.row_labels):
            form.attach(label, 2, index, 1, 1)
            form.attach(
                create_button("Delete", lambda _, index=index: self.delete_row(index)),
                3,
                index,
                1,
                1,
            )
        self.canvas.put(form, 10, 30 + self.offset)
        self.show_rows()
        if not IS_GTK4:
            form.show_all()

    def get_values(self):
        values = {name: field.get_text() for name, field in self.texts.items()}
        values |= {name: checkbox.get_active() for name, checkbox in self.checkboxes.items()}
        return values | {
            "plan": PLANS[self.plan.get_selected()] if IS_GTK4 else self.plan.get_active_id()
        }

    def show_rows(self):
        for label, text in zip(self.row_labels, [*self.rows, *[""] * 5], strict=False):
            label.set_text(text)

    def set_status(self, text):
        self.status.set_text(text)

    def set_offset(self, offset):
        self.offset = offset
        self.canvas.move(self.form, 10, 30 + offset)

    def set_customer(self, text):
        self.texts["customer"].set_text(text)

    def open_overlay(self):
        options = {"title": "Question", "default_width": 640, "default_height": 400}
        self.overlay = Gtk.Window(transient_for=self.window, modal=True, **options)
        show_window(self.overlay, create_button("Discard all", self.discard_form))

    def close_overlay(self):
        self.overlay.destroy()


Gtk.init() if IS_GTK4 else Gtk.init([])
subject = GtkSubject()
GLib.MainLoop().run()
