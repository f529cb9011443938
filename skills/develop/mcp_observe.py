"""Look at the target and change nothing: run_task(file_path="mcp_observe.py", wait=50)."""

from ok import BaseTask


class Task(BaseTask):
    def reset_to_start(self):
        """Looking changes nothing, so there is nothing to undo."""

    def verify_start_state(self):
        assert self.width > 1 and self.height > 1, "the target has no client area"

    def run(self):
        picture = self.screenshot("observed")
        lines = [line.name for line in self.ocr()]
        self.log_info(f"Read {len(lines)} lines")
        return {"size": [self.width, self.height], "picture": picture, "text": lines}
