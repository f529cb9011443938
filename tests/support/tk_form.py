"""A form for target_app.py to execute. Tk publishes no accessibility tree."""

FORM = """
from tkinter import filedialog, ttk
for child in root.winfo_children():
    child.place_forget(), child.pack_forget()
root.geometry("560x560+60+60")
FONT = ("DejaVu Sans", -14)
root.option_add("*Font", FONT)
form = tk.Frame(root)
form.place(x=0, y=0, relwidth=1, relheight=1)
state = {"file": None, "menu": None, "deleted": []}

def row(number, text, widget):
    tk.Label(form, text=text).grid(row=number, column=0, sticky="nw", padx=8, pady=6)
    widget.grid(row=number, column=1, sticky="w", pady=4)
    return widget

white = {"background": "white"}
name = row(0, "Name:", tk.Entry(form, **white))
name.insert(0, "old text")
code = row(1, "Code:", tk.Entry(form, validate="key", validatecommand=(root.register(lambda t: len(t) <= 3), "%P"), **white))
password = row(2, "Password:", tk.Entry(form, show="*", **white))
remark = row(3, "Note:", tk.Text(form, width=28, height=3, **white))
country = row(4, "Country:", ttk.Combobox(form, state="readonly", height=6, values=[
    "Austria", "Brazil", "Canada", "Denmark", "Egypt", "France", "Germany", "Hungary", "India", "Japan", "Kenya"]))
rush, gift, locked = tk.BooleanVar(), tk.BooleanVar(value=True), tk.BooleanVar()
tk.Checkbutton(form, text="Rush", variable=rush).grid(row=5, column=0, sticky="w")
ttk.Checkbutton(form, text="Gift wrap", variable=gift).grid(row=5, column=1, sticky="w")
tk.Checkbutton(form, text="Locked", variable=locked, command=lambda: locked.set(False)).grid(row=6, column=0, sticky="w")
tk.Button(form, text="Attach", command=lambda: state.update(file=filedialog.askopenfilename())).grid(row=6, column=1, sticky="w")
for number, person in enumerate(["Alice", "Bob", "Carol"], 7):
    row(number, person, tk.Button(form, text="Delete", pady=1, command=lambda p=person: state["deleted"].append(p)))
button = tk.Menubutton(form, text="Orders")
button["menu"] = menu = tk.Menu(button, tearoff=0)
export = tk.Menu(menu, tearoff=0)
menu.add_cascade(label="Export", menu=export)
menu.add_command(label="Print", state="disabled")
export.add_command(label="Spreadsheet", command=lambda: state.update(menu="sheet"))
button.grid(row=0, column=2)
table = ttk.Treeview(form, columns=("Item", "Count", "Code"), show="headings", height=6)
ttk.Style().configure("Treeview", font=FONT, rowheight=22), ttk.Style().configure("Heading", font=FONT)
for column in table["columns"]:
    table.heading(column, text=column, anchor="w"), table.column(column, width=150)
ROWS = [[f"Part {20 + n}", "" if n % 4 == 0 else str(n + 30), "XO0l1" if n == 9 else "none"] for n in range(16)]
for each in ROWS:
    table.insert("", "end", values=each)
table.place(x=10, y=390)

def saved():
    return [name.get(), password.get(), remark.get("1.0", "end-1c"), country.get(), rush.get(), gift.get()]

def popup():
    top = tk.Toplevel(root)
    top.geometry(f"260x110+{root.winfo_rootx() + 60}+{root.winfo_rooty() + 10}"), top.transient(root)
    tk.Label(top, text="Update available").pack(pady=12)
    tk.Button(top, text="Later", command=top.destroy).pack()
    top.wait_visibility(), top.grab_set(), top.focus_force()

form.focus_set(), root.update()
"""
