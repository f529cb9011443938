from ok import BaseTask


class Task(BaseTask):
    def reset_to_start(self):
        pass

    def verify_start_state(self):
        pass

    def run(self):
        self.log_info("About to hang")
        while True:
            pass
