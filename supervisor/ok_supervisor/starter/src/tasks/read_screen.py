from ok import BaseTask


class ReadScreenTask(BaseTask):
    name = "Read the screen"
    description = "Returns the text on the target, and changes nothing."

    def reset_to_start(self):
        """Bring the application to its starting state, from wherever an attempt left it."""

    def verify_start_state(self):
        """Raise unless it is there, for instance with self.expect_text("Welcome")."""

    def run(self):
        return [line.name for line in self.ocr()]
