import re

from ok import BaseTask

DISPLAY = [0, 30, 2000, 60]
KEYPAD = [0, 170, 2000, 400]
KEYS = ["789/", "456*", "123-", "0.±+="]


class AddUpTask(BaseTask):
    name = "Add up"
    description = "Enters a sum by the calculator's buttons, reads the result and clears it."
    default_config = {"First": 128, "Second": 57}

    def reset_to_start(self):
        self.click(self.expect_text("AC"))

    def verify_start_state(self):
        self.expect_display(0)

    def run(self):
        first, second = self.config["First"], self.config["Second"]
        self.press(f"{first}+{second}=")
        total = self.expect_display(first + second)
        self.click(self.expect_text("AC"))
        self.expect_display(0)
        return total

    def press(self, keys):
        # OCR is unsure of lone symbols, so three digits give the grid, and the grid gives the rest.
        (left, top), (second_column, _), (_, second_row) = (
            self.expect_text(digit, box=KEYPAD).center() for digit in "784"
        )
        for key in keys:
            row = next(number for number, labels in enumerate(KEYS) if key in labels)
            column = KEYS[row].index(key)
            self.click(left + column * (second_column - left), top + row * (second_row - top))

    def expect_display(self, number):
        return int(self.expect_text(re.compile(f"^{number}$"), box=DISPLAY).name)
