from oracle_client import PLANS, ROW_HEIGHT, ROWS, Subject
from PySide6 import QtWidgets as widgets
from PySide6.QtCore import Qt, QTimer


class QtSubject(Subject):
    def __init__(self):
        self.window, self.form, self.offset = widgets.QWidget(windowTitle="Subject"), None, 0
        self.window.setGeometry(40, 30, 720, 480)
        self.status = widgets.QLabel(self.window)
        self.status.setGeometry(600, 4, 100, 24)
        super().__init__()
        self.window.show()

    def call_later(self, delay_ms, function):
        QTimer.singleShot(delay_ms, function)

    def build_form(self, values):
        if self.form:
            self.form.hide(), self.form.deleteLater()
        self.form = widgets.QWidget(self.window)
        self.set_offset(self.offset)
        columns, fields, table = (
            widgets.QHBoxLayout(self.form),
            widgets.QFormLayout(),
            widgets.QGridLayout(),
        )
        columns.addLayout(fields), columns.addSpacing(60), columns.addLayout(table)
        self.texts = {name: widgets.QLineEdit(values[name]) for name in ("customer", "note")}
        self.plan = widgets.QComboBox()
        self.plan.addItems(PLANS), self.plan.setCurrentText(values["plan"])
        for name, field in {**self.texts, "plan": self.plan}.items():
            fields.addRow(name.title(), field)
        self.checkboxes = {
            name: widgets.QCheckBox(name.title(), checked=values[name]) for name in ("gift", "rush")
        }
        for checkbox in self.checkboxes.values():
            fields.addRow(checkbox)
        for text, action in {"Discard all": self.discard_form, "Save": self.save_form}.items():
            fields.addRow(widgets.QPushButton(text, clicked=action, minimumHeight=ROW_HEIGHT - 6))
        self.row_labels = [widgets.QLabel(minimumWidth=80) for _ in ROWS]
        for index, label in enumerate(self.row_labels):
            button = widgets.QPushButton("Delete", minimumHeight=ROW_HEIGHT - 6)
            button.clicked.connect(lambda _, index=index: self.delete_row(index))
            table.addWidget(label, index, 0), table.addWidget(button, index, 1)
        table.setRowStretch(len(ROWS), 1)
        self.show_rows(), self.form.show()

    def get_values(self):
        values = {name: field.text() for name, field in self.texts.items()}
        values |= {name: checkbox.isChecked() for name, checkbox in self.checkboxes.items()}
        return values | {"plan": self.plan.currentText()}

    def show_rows(self):
        for label, text in zip(self.row_labels, [*self.rows, *[""] * 5], strict=False):
            label.setText(text)

    def set_status(self, text):
        self.status.setText(text)

    def set_offset(self, offset):
        self.offset = offset
        self.form.setGeometry(0, 30 + offset, 590, 320)

    def set_customer(self, text):
        self.texts["customer"].setText(text)

    def open_overlay(self):
        self.overlay = widgets.QDialog(self.window, windowTitle="Question")
        widgets.QPushButton("Discard all", self.overlay, clicked=self.discard_form).resize(640, 400)
        self.overlay.setGeometry(60, 50, 640, 400)
        self.overlay.setWindowModality(Qt.WindowModality.ApplicationModal), self.overlay.show()

    def close_overlay(self):
        self.overlay.close(), self.overlay.deleteLater()


application = widgets.QApplication([])
subject = QtSubject()
application.exec()
