import time

from ok import BaseTask


class EditEntryTask(BaseTask):
    """Unlocks a KeePassXC database, changes one entry and saves."""

    default_config = {"Entry": "Site 117"}

    def reset_to_start(self):
        self.restart_target()

    def verify_start_state(self):
        self.expect_element("button", "Unlock")

    def run(self):
        self.fill_field("Enter Password", self.secret("KEEPASS_PASSWORD"))
        self.click(self.expect_element("button", "Unlock"))
        self.expect_text("Username")
        self.double_click(self.scroll_to(self.config["Entry"]))
        assert self.read_field("Title") == self.config["Entry"]
        address = f"https://example.org/{int(time.time())}"
        self.fill_field("URL", address)
        expires = not self.is_checked("Toggle expiration")
        self.set_checked("Toggle expiration", expires)
        self.click(self.expect_element("button", "OK"))
        self.choose_menu("Database", "Save Database")
        self.wait_until(lambda: "*" not in self.hwnd_title, raise_if_not_found=True)
        return {"address": address, "expires": expires}
