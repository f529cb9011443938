import csv
import re
from pathlib import Path

from ok import BaseTask


class EnterOrdersTask(BaseTask):
    """Enters each row of orders.csv into a web form, and checks what the page saved."""

    def reset_to_start(self):
        self.click(self.expect_element("button", "Delete all"))

    def verify_start_state(self):
        self.expect_element("label", "0 saved")

    def run(self):
        with Path("orders.csv").open(encoding="utf-8-sig", newline="") as file:
            header, *orders = csv.reader(file)
        for number, (customer, country, note, rush, gift, invoice) in enumerate(orders, 1):
            self.fill_field("Customer", customer)
            self.select_option("Country", country)
            self.fill_field("Note", note)
            self.set_checked("Rush", rush == "yes")
            self.set_checked("Gift", gift == "yes")
            if invoice:
                self.click(self.expect_element("button", re.compile("^Invoice")))
                self.choose_file(invoice)
            self.click(self.expect_element("button", "Save"))
            self.expect_element("label", f"{number} saved")
        assert self.read_table() == [header, *orders]
        return len(orders)
