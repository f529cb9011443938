from ok import BaseTask

PAGE = "chrome://settings/searchEngines"
NAME = "Café docs"
SHORTCUT = "cafe"
URL = "chrome://version/?q=%s"

CONTENT = [335, 200, 680, 700]  # the settings card, in a 1200x900 window
FORM = [340, 300, 520, 420]
MENU_DX = 396  # from a row's shortcut to its three-dot button


class AddSiteSearchTask(BaseTask):
    """Add a site search through Chromium's Add form and check that it is listed."""

    def reset_to_start(self):
        self.send_key("esc")  # a form or menu that an attempt left open
        # Leave the page first, so that the old copy cannot be taken for the new one.
        self.go_to("chrome://version", "Revision")
        self.go_to(PAGE, "Keyboard shortcut")
        self.expect_text("google.com", box=CONTENT)  # the lists have loaded
        self.scroll(1100, 600, -30)
        self.expect_text("Inactive shortcuts", box=CONTENT)
        shortcut = self.find_text(SHORTCUT, box=CONTENT)
        if shortcut:
            self.click(shortcut.copy(MENU_DX, 0))
            self.click(self.expect_text("Delete"))
            self.expect_gone(text=NAME)

    def go_to(self, address, landmark):
        self.send_key("ctrl+l")
        self.input_text(address)
        self.send_key("enter")
        self.expect_text(landmark, box=[0, 140, 1200, 300], contains=True)

    def verify_start_state(self):
        self.expect_text("Inactive shortcuts", box=CONTENT)
        self.expect_gone(text=[NAME, SHORTCUT, "Cancel"], box=CONTENT)

    def run(self):
        self.click(self.expect_text("Add", box=CONTENT))
        title = self.expect_text("Add site search", box=FORM)
        self.click(self.expect_text("Name", box=[title.x - 10, title.y, 200, 80]).copy(100, 28))
        self.input_text(NAME)
        self.send_key("tab")
        self.input_text(SHORTCUT)
        self.send_key("tab")
        self.input_text(URL)
        self.expect_text(URL, box=FORM)
        cancel = self.expect_text("Cancel", box=FORM)
        self.click(self.expect_text("Add", box=cancel.copy(60, -10, 60, 20)))
        self.expect_gone(text="Add site search")
        name = self.expect_text(NAME, box=CONTENT)
        self.expect_text(SHORTCUT, box=[540, name.y - 10, 200, name.height + 20])
        return {"name": NAME, "shortcut": SHORTCUT}
