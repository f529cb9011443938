from ok import BaseTask

ON, OFF = "show_details_on", "show_details_off"


class EnableOptionTask(BaseTask):
    name = "Enable details"
    description = "Turns on Show details, and checks that the setting was kept."

    def reset_to_start(self):
        if self.find_text("Preferences"):
            self.send_key("esc")
            self.expect_gone(text="Preferences")
        if self.find_text("Details: on"):
            self.save_details(on=False)

    def verify_start_state(self):
        self.expect_text("Details: off")

    def run(self):
        self.save_details(on=True)
        self.open_settings()
        self.expect_feature(ON)
        self.send_key("esc")
        return self.expect_text("Details: on").name

    def open_settings(self):
        self.click(self.expect_text("Settings"))
        self.expect_text("Preferences")

    def save_details(self, on):
        self.open_settings()
        # One template for each state, so that a box which looks like neither fails the run.
        wanted = ON if on else OFF
        if self.expect_feature([ON, OFF]).name != wanted:
            self.click(self.expect_text("Show details"))
            self.expect_feature(wanted)
        self.click(self.expect_text("Save"))
        self.expect_gone(text="Preferences")
