"""A browser that shows one small page after another, each with one hazard."""

import contextlib
import itertools

from conformance.applications import build_browser_target, open_project, serve_target
from conformance.oracle import Oracle

PRELUDE = """<!doctype html><meta charset=utf-8><title>Subject</title>
<style>body {font: 16px sans-serif; margin: 20px} td, th {padding: 4px 16px; text-align: left}
input, select, button {font: inherit}</style>
<script>
const events = [], report = (event) => void events.push(event);
addEventListener("load", async () => {
  for (;;) {
    const command = await (await fetch("/command")).json();
    if (!command) continue;
    const value = await eval(command.code);
    await fetch("/reply", {method: "POST", body: JSON.stringify({id: command.id, value})});
    if (command.url) return location.replace(command.url);
  }
});
</script>
"""
NEXT_PAINT = "new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)))"
IMPORTS = "import re\nfrom ok import Locator, in_row, right_of"


class Browser:
    """Owns the supervisor whose target is the browser, and the server of its pages."""

    def __init__(self, server, oracle, uses_elements):
        self.server, self.uses_elements = server, uses_elements
        self._oracle, self._page_numbers = oracle, itertools.count(100)

    def load_page(self, html):
        number = next(self._page_numbers)
        self._oracle.pages[f"/{number}"] = f"{PRELUDE}<h3>Page {number}</h3>{html}"
        self._oracle.send_command("navigate", code="0", url=f"/{number}")
        self.evaluate(NEXT_PAINT)
        lookup = "expect_element('heading', " if self.uses_elements else "expect_text("
        self.server.result(
            f"self.move(2, self.height - 2); self.{lookup}'Page {number}', time_out=30)"
        )

    def evaluate(self, code):
        return self._oracle.send_command("evaluate", code=code)

    def run_task(self, code):
        """Return the run's record, and what the page has passed to `report`."""
        record = self.server.run(code, top=IMPORTS)
        return record, self.evaluate(f"{NEXT_PAINT}.then(() => events)")


@contextlib.contextmanager
def open_browser(directory, name, *, uses_elements=True):
    with contextlib.closing(Oracle()) as oracle, open_project(directory) as project:
        oracle.pages["/start"] = PRELUDE
        target = build_browser_target(project, name, f"http://127.0.0.1:{oracle.port}/start")
        target |= {} if uses_elements else {"elements": False}
        yield Browser(serve_target(project, target, wait_until_timeout=4), oracle, uses_elements)


def describe_failure(record):
    assert record["state"] == "failed", record
    return " ".join([record["error"], *(record["failure"]["seen"] or [])])


def assert_succeeded(record):
    assert record["state"] == "succeeded", describe_failure(record)
