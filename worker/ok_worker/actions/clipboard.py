"""Copying and pasting, after which the clipboard is as it was."""

import contextlib
from collections.abc import Callable, Iterator

from ok_worker.actions.paste_evidence import PasteEvidence
from ok_worker.actions.verb import Verb
from ok_worker.devices.clipboard import Clipboard
from ok_worker.errors import ExpectationFailed, Miss
from ok_worker.locators.waits import NotReady

_USUAL_DELAY_S = 0.5
_REQUEST_POLL_INTERVAL_S = 0.1


@contextlib.contextmanager
def offer_text(verb: Verb, text: str) -> Iterator[Clipboard]:
    clipboard = verb.context.device.clipboard()
    with clipboard.set_temporarily(text) as is_restorable:
        if not is_restorable:
            verb.context.note(
                "The VNC server had not reported its clipboard, so that is left empty and not restored."
            )
        yield clipboard


def copy(verb: Verb, timeout: float) -> str | None:
    """None if nothing was copied, as when nothing is selected."""
    with offer_text(verb, "") as clipboard:
        verb.press("ctrl+c")
        return (
            clipboard.read() if _wait_for_condition(verb, clipboard.was_replaced, timeout) else None
        )


def copy_selection(verb: Verb) -> str:
    if (text := copy(verb, verb.timeout)) is None:
        message = "Ctrl+C copied nothing. Select something first."
        raise ExpectationFailed(message, "text on the clipboard", Miss())
    return text


def paste(verb: Verb, text: str, *, caller_verifies: bool = False) -> None:
    """Paste `text`, and wait for its effect. If the `caller_verifies` that, a request is enough."""
    if not text:
        return
    with offer_text(verb, text) as clipboard:
        earlier_count = _wait_for_last_request(verb, clipboard)
        was_cached, evidence = clipboard.is_cached, PasteEvidence(verb, text)
        verb.press("ctrl+v")

        def require_paste() -> None:
            was_requested = clipboard.count_requests() > earlier_count
            may_have_text = was_requested or earlier_count or clipboard.is_cached
            if clipboard.counts_requests and not may_have_text and not clipboard.was_replaced():
                raise NotReady("the target did not ask for the text. Click where it should go")
            if not (was_requested and caller_verifies):
                evidence.require_effect(was_delivered=was_requested or was_cached)

        verb.wait_until("Ctrl+V", require_paste, "pasted nothing that could be confirmed")
        _wait_for_last_request(verb, clipboard)


def _wait_for_last_request(verb: Verb, clipboard: Clipboard) -> int:
    """Return the count once it is stable. Some programs read each new text, and some read twice."""
    count = -1
    while count != (count := clipboard.count_requests()):
        verb.context.rest(_REQUEST_POLL_INTERVAL_S)
    return count


def _wait_for_condition(verb: Verb, test: Callable[[], bool], timeout: float) -> bool:
    context, start_time = verb.context, verb.context.clock.now()
    while not test():
        if (waited := context.clock.now() - start_time) > _USUAL_DELAY_S:
            context.frames.expire()
            context.handle_popups()  # one may have taken the keys
        if waited > timeout:
            return False
        context.rest(0.002 if waited < _USUAL_DELAY_S else 0.05)
    return True
