from ok import BaseTask


class ReportStockTask(BaseTask):
    """Reads a sheet in Gnumeric, and saves a line about it from Mousepad."""

    def reset_to_start(self):
        with self.use_target("editor"):
            self.restart_target()

    def verify_start_state(self):
        self.expect_element("menuitem", "Data")

    def run(self):
        self.add_popup_handler(
            lambda box: self.click(self.expect_text("Later")), text="Update available"
        )
        _, *rows = self.read_table()
        line = f"{rows[-1][0]} is the last of {len(rows)} items.\n"
        report = self.artifact_directory / "report.txt"
        report.unlink(missing_ok=True)
        with self.use_target("editor"):
            self.paste_text(line)
            self.choose_menu("File", "Save")
            self.choose_file(report)
        self.wait_until(
            lambda: report.exists() and report.read_text("utf-8") == line, raise_if_not_found=True
        )
        return line
