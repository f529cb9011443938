from ok import BaseTask

LABEL = "Show line numbers"
ON, OFF = "line_numbers_on", "line_numbers_off"


class ShowLineNumbersTask(BaseTask):
    name = "Show line numbers"
    description = "Enables line numbers in Mousepad, and checks that the option stays enabled."

    def reset_to_start(self):
        if not self.find_text(LABEL):
            self.send_key("esc")  # a menu may be open
            self.expect_gone(text="Preferences")
            self.open_preferences()
        if self.expect_feature([ON, OFF]).name == ON:  # a box that looks like neither raises
            self.click(self.expect_text(LABEL))
        self.expect_feature(OFF)
        self.close_preferences()

    def verify_start_state(self):
        self.expect_gone(text=LABEL)

    def run(self):
        self.click(self.open_preferences())
        self.expect_feature(ON)
        self.close_preferences()
        self.open_preferences()
        self.expect_feature(ON)
        self.close_preferences()

    def open_preferences(self):
        self.click(self.expect_text("Edit"))
        self.click(self.expect_text("Preferences"))
        return self.expect_text(LABEL)

    def close_preferences(self):
        self.send_key("esc")
        self.expect_gone(text=LABEL)
