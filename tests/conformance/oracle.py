"""The server that a subject reports to, and takes its commands from.

A subject polls `GET /command`, and answers with `POST /reply`. It sends `POST /event` for each
action that a real application could not undo, such as saving or deleting.
"""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

BUNDLES = Path(__file__).with_name("subjects") / "web/dist"
PAGE = '<!doctype html><meta charset=utf-8><title>Subject</title><body style="margin:0"><div id=root></div><script type=module src="/{}.js"></script>'


class Oracle:
    """Owns the events that a subject has reported, and the command that it has not answered."""

    def __init__(self):
        self.events, self.pages = [], {}  # `pages` has HTML by path, for tests of a single case
        self._command, self._replies, self._ids = None, {}, itertools.count()
        self._changed = threading.Condition()
        oracle = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self._respond(*oracle._get_resource(self.path.partition("?")[0]))

            def do_POST(self):
                oracle._receive(
                    self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                )
                self._respond("application/json", b"null")

            def _respond(self, content_type, content):
                self.send_response(200)
                self.send_header("Content-Type", content_type)
                self.send_header("Access-Control-Allow-Origin", "*")
                self.send_header("Cache-Control", "no-store")
                self.end_headers(), self.wfile.write(content)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # a page that navigates drops its requests
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def send_command(self, name, **arguments):
        """Return the subject's answer."""
        with self._changed:
            self._command = {"id": (command_id := next(self._ids)), "name": name, **arguments}
            self._changed.notify_all()
            assert self._changed.wait_for(lambda: command_id in self._replies, 60), (
                f"no answer to {name}"
            )
            return self._replies.pop(command_id)

    def close(self):
        self._server.shutdown(), self._server.server_close()

    def _get_resource(self, path):
        if path == "/command":
            with self._changed:
                command = self._changed.wait_for(lambda: self._command, 10)
            return "application/json", json.dumps(command).encode()
        if path.endswith(".js"):
            return "text/javascript", (BUNDLES / path[1:]).read_bytes()
        return "text/html", self.pages.get(path, PAGE.format(path[1:])).encode()

    def _receive(self, path, body):
        with self._changed:
            if path != "/reply":
                self.events.append(body)
            elif self._command and self._command["id"] == body["id"]:
                self._command, self._replies[body["id"]] = None, body.get("value")
                self._changed.notify_all()
