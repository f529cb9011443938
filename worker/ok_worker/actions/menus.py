"""Clicking through a menu."""

from collections.abc import Sequence
from functools import partial

from ok_worker.actions import pending
from ok_worker.actions.verb import Control, Verb, format_name, list_new_layers
from ok_worker.box import Box
from ok_worker.elements.element import Element
from ok_worker.errors import Miss, UnknownResult, suppress_missing_target
from ok_worker.layers import layer_at
from ok_worker.locators.controls import MENU_ITEM
from ok_worker.locators.targets import Target
from ok_worker.locators.waits import NotReady, Unanswered
from ok_worker.vision.controls import is_greyed
from ok_worker.vision.frame import Frame


def choose_menu(verb: Verb, path: Sequence[Control]) -> None:
    pending.submit_values(verb.context)
    windows = verb.list_windows()

    def get_menu_bounds(earlier_windows: set[int], frame: Frame) -> Box:
        if not (layers := list_new_layers(frame, earlier_windows)):
            raise UnknownResult("no menu opened", "an open menu", Miss(["no menu opened"]))
        return layers[-1].shown

    for index, name in enumerate(path):
        item = verb.find_control(
            name, MENU_ITEM, partial(get_menu_bounds, windows) if index else None
        )
        menu = layer_at(verb.context.frames.current.layers[1:], item.match)
        if len(path) == 1 and not menu:
            raise ValueError(
                f'"{format_name(name)}" is not in an open menu. Name the menu, then its item.'
            )
        if not isinstance(item.match, Element):
            require_enabled = partial(_require_enabled, verb, item.match)
            verb.wait_until(f'"{format_name(name)}"', require_enabled, "stayed greyed out")
        windows = verb.list_windows()
        verb.click(item, is_final=index == len(path) - 1)

    def require_closed() -> None:
        with suppress_missing_target():  # the item may have closed the application
            if menu.window in verb.list_windows() if menu else _is_showing(verb, item.match):
                cause = "the menu is still open. The item may be disabled, or a submenu"
                raise NotReady(cause, item.match)

    verb.wait_until(f'the menu item "{format_name(path[-1])}"', require_closed, "was not taken")


def _require_enabled(verb: Verb, item: Box) -> None:
    if is_greyed(verb.context.frames.current.pixels, item):
        raise NotReady("its text is faint, as that of a disabled item is", item)


def _is_showing(verb: Verb, item: Box) -> bool:
    try:
        return isinstance(item, Element) and bool(Target.from_box(verb.context, item).resolve())
    except Unanswered:
        raise
    except NotReady:
        return False
