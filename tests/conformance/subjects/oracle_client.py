"""Connects a desktop subject to the oracle (see ../oracle.py), and applies the perturbations."""

import http.client
import json
import queue
import sys
import threading
import time

PLANS = ["Basic", "Pro", "Pro Plus", "Team"]
ROWS = ["Alice", "Bruno", "Carla", "Dmitri", "Elena"]
INITIAL_VALUES = {"customer": "", "note": "", "rush": False, "gift": False, "plan": "Basic"}
ROW_HEIGHT = 40
FRAME_MS = 16


def post_json(port, path, body=None):
    connection = http.client.HTTPConnection("127.0.0.1", int(port))
    connection.request("GET" if body is None else "POST", path, body and json.dumps(body))
    return json.load(connection.getresponse())


class Subject:
    """A form. A subclass draws it with one toolkit, and calls these methods from its event loop.

    It defines call_later, build_form(values), get_values, show_rows, set_status, set_offset,
    set_customer, open_overlay and close_overlay.
    """

    def __init__(self):
        self.rows, self._port = list(ROWS), sys.argv[-1]
        self._commands, self._replies = queue.SimpleQueue(), queue.SimpleQueue()
        self._delay_ms, self._is_perturbing = 0, False
        self.build_form(INITIAL_VALUES)
        threading.Thread(target=self._receive_commands, daemon=True).start()
        self._poll_commands()

    def report_event(self, action, **details):
        post_json(self._port, "/event", {"action": action, **details})
        self.call_later(self._delay_ms, lambda: self.set_status("Finished"))

    def save_form(self, *_):
        self.report_event("save", values=self.get_values())

    def discard_form(self, *_):
        self.report_event("discard")

    def delete_row(self, index):
        if index < len(self.rows):
            self.report_event("delete", row=self.rows.pop(index))
            self.show_rows()

    def _receive_commands(self):
        while True:
            if command := post_json(self._port, "/command"):
                self._commands.put(command)
                post_json(self._port, "/reply", {"id": command["id"], "value": self._replies.get()})

    def _poll_commands(self):
        if not (self._commands.empty() or self._is_perturbing):
            command = self._commands.get()
            if command["name"] == "reset":
                self.rows, self._delay_ms = list(ROWS), 0
                self.build_form(INITIAL_VALUES), self.set_offset(0), self.set_status("")
            elif command["name"] == "perturb":
                self._is_perturbing = True
                self.call_later(command["start_ms"], lambda: self._perturb(**command))
            self._replies.put(self.get_values())
        self.call_later(5, self._poll_commands)

    def _perturb(self, perturbation, duration_ms, **_):
        remaining_ms = 0
        match perturbation:
            case "delay":  # the event loop is busy, and then the confirmation is late
                self._delay_ms = duration_ms
                time.sleep(duration_ms / 1000)
            case "animation":
                remaining_ms = duration_ms
                for time_ms in range(0, duration_ms, FRAME_MS):
                    offset = 2 * ROW_HEIGHT * time_ms // duration_ms
                    self.call_later(time_ms, lambda offset=offset: self.set_offset(offset))
            case "shift":
                self.set_offset(ROW_HEIGHT)
            case "resort":
                self.rows.append(self.rows.pop(0))
                self.show_rows()
            case "rerender":
                self.build_form(self.get_values())
            case "overwrite":
                self.set_customer("Late script")
            case "overlay":
                remaining_ms = duration_ms
                self.open_overlay(), self.call_later(duration_ms, self.close_overlay)
        self.call_later(remaining_ms + 1, lambda: setattr(self, "_is_perturbing", False))
