import tkinter as tk
from tkinter import ttk

from oracle_client import PLANS, ROW_HEIGHT, ROWS, Subject


class TkSubject(Subject):
    def __init__(self):
        self.root, self.form, self.offset = tk.Tk(), None, 0
        self.root.title("Subject"), self.root.geometry("720x480+40+30")
        self.status = tk.Label(self.root)
        self.status.place(x=600, y=4)
        self.call_later = self.root.after
        super().__init__()

    def build_form(self, values):
        if self.form:
            self.form.destroy()
        self.form = form = tk.Frame(self.root)
        self.set_offset(self.offset)
        self.variables = {
            name: (tk.BooleanVar if isinstance(value, bool) else tk.StringVar)(value=value)
            for name, value in values.items()
        }
        variables = self.variables
        fields = {
            "Customer": tk.Entry(form, textvariable=variables["customer"], background="white"),
            "Note": tk.Entry(form, textvariable=variables["note"], background="white"),
            "Plan": ttk.Combobox(
                form, textvariable=variables["plan"], values=PLANS, state="readonly"
            ),
        }
        for index, (label, field) in enumerate(fields.items()):
            tk.Label(form, text=label).place(x=10, y=index * ROW_HEIGHT)
            field.place(x=100, y=index * ROW_HEIGHT)
        controls = [
            tk.Checkbutton(form, text="Gift", variable=variables["gift"]),
            tk.Checkbutton(form, text="Rush", variable=variables["rush"]),
            tk.Button(form, text="Discard all", command=self.discard_form, width=12),
            tk.Button(form, text="Save", command=self.save_form, width=12),
        ]
        for index, control in enumerate(controls, 3):
            control.place(x=100, y=index * ROW_HEIGHT)
        self.row_labels = [tk.Label(form) for _ in ROWS]
        for index, label in enumerate(self.row_labels):
            label.place(x=380, y=index * ROW_HEIGHT + 4)
            button = tk.Button(
                form, text="Delete", command=lambda index=index: self.delete_row(index)
            )
            button.place(x=470, y=index * ROW_HEIGHT)
        self.show_rows()

    def get_values(self):
        return {name: variable.get() for name, variable in self.variables.items()}

    def show_rows(self):
        for label, text in zip(self.row_labels, [*self.rows, *[""] * 5], strict=False):
            label.configure(text=text)

    def set_status(self, text):
        self.status.configure(text=text)

    def set_offset(self, offset):
        self.offset = offset
        self.form.place(x=0, y=30 + offset, width=590, height=320)

    def set_customer(self, text):
        self.variables["customer"].set(text)

    def open_overlay(self):
        self.overlay = tk.Toplevel(self.root)
        self.overlay.geometry("640x400+60+50"), self.overlay.transient(self.root)
        tk.Button(self.overlay, text="Discard all", command=self.discard_form).pack(
            fill="both", expand=True
        )

    def close_overlay(self):
        self.overlay.destroy()


TkSubject().root.mainloop()
