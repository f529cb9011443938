"""A scheduled task, schedules that are due, and a web hook on loopback."""

import json
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ok_protocol.files import write_atomically
from support.desktop import until
from support.runtime import task_source

TOKEN = "s3cr3t-t0ken"
RECORD_PID = "with open('runs', 'a') as file: file.write(f'{os.getpid()} ')\n"


class WebHook:
    """Stores the notifications that it accepts. It refuses them unless `status` is 200."""

    def __init__(self):
        self.messages, self.paths, self.status, self.refused_count = [], [], 200, 0
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if (status := hook.status) == 200:
                    hook.paths.append(self.path), hook.messages.append(message)
                else:
                    hook.refused_count += 1
                self.send_response(status), self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"json://127.0.0.1:{self._server.server_port}/{TOKEN}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def list_titles(self):
        return [message["title"].rpartition(": ")[2] for message in self.messages]

    def close(self):
        self._server.shutdown(), self._server.server_close()


def configure_job(project, body, notify=None, config=None, **parts):
    project.write("tasks.py", task_source(RECORD_PID + body, name="Job", **parts))
    project.configure(onetime_tasks=[["tasks", "Job"]], notify=notify, **config or {})


def build_due_schedule(minutes_ago=0, **fields):
    """Return a daily schedule that came due `minutes_ago`."""
    if datetime.now().second > 52 and not minutes_ago:
        time.sleep(60.1 - datetime.now().second)  # or it would be over a minute late by the start
    due = datetime.now() - timedelta(minutes=minutes_ago)
    since = (datetime.now(UTC) - timedelta(minutes=minutes_ago + 5)).isoformat()
    cron = f"{due.minute} {due.hour} * * *"
    return {"id": "a", "task": "tasks.Job", "cron": cron, "since": since} | fields


def write_schedules(project, *schedules):
    content = json.dumps({"format": 1, "schedules": schedules})
    # A supervisor that read half of it would report that to the hook.
    write_atomically(project.root / "configs/schedules.json", content.encode())


def write_due_schedule(project, minutes_ago=0, **fields):
    write_schedules(project, build_due_schedule(minutes_ago, **fields))


def start_scheduler(project):
    server = project.serve()
    server.call_operator("set_scheduler", running=True)
    return server


def wait_for_outcome(server, *outcomes, index=0):
    """Return the record of a schedule's last run, once it has one of `outcomes`."""

    def get_run_id():
        last = server("get_runtime_status")["schedules"][index]["last"]
        return last and last["outcome"] in outcomes and last["run_id"]

    return server("get_run_status", run_id=until(get_run_id, 40))


def list_job_pids(project):
    path = project.root / "runs"
    return path.read_text().split() if path.exists() else []
