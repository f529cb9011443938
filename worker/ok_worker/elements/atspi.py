"""Elements from AT-SPI, on Linux."""

from collections.abc import Collection

from ok_worker.box import Box
from ok_worker.elements import atspi_tree as numbers
from ok_worker.elements.atspi_pages import (
    PageHitTester,
    build_update_request,
    describe_inner_control,
)
from ok_worker.elements.atspi_text_runs import TEXT_BLOCKS, read_blocks, split_into_runs
from ok_worker.elements.atspi_tree import ROLE_NUMBERS, WEB_PAGE, State, Tree, exists, parse_ref
from ok_worker.elements.bus import Call, Ref, method, prop
from ok_worker.elements.source import (
    FIELDS,
    TOGGLES,
    ElementQuery,
    ElementSource,
    NoAnswer,
    Node,
    NoTree,
)

_BUS = ("org.freedesktop.DBus", "/org/freedesktop/DBus")
_MAX_CELL_COUNT = 100_000
_MAX_LISTED_CELL_COUNT = 5_000
_MAX_CACHED_REF_COUNT = 50_000
_MAX_OPTION_DEPTH = 8
_TABLE_PARTS = {*ROLE_NUMBERS["cell"], *ROLE_NUMBERS["columnheader"], *ROLE_NUMBERS["treeitem"]}


class AtSpi(ElementSource):
    """Lets the application search its own tree where it can, and reads only the matches."""

    def __init__(self) -> None:
        self._tree = Tree()
        self._bus, self._hit_tester = self._tree.bus, PageHitTester(self._tree)
        self._popup_items: set[Ref] = set()
        self._pages: list[Ref] = []  # those that the latest search found
        self._pids: dict[str, int | None] = {}
        self._windows: dict[str, Ref] = {}  # of the nodes that were returned, by their refs

    def find_nodes(self, query: ElementQuery) -> list[Node]:
        self._bus.timeout = query.timeout
        if len(self._windows) > _MAX_CACHED_REF_COUNT:
            self._windows.clear()
            self._popup_items.clear()
            self._tree.clear_caches()
        expected = {number for role in query.roles for number in ROLE_NUMBERS[role]}
        object_ref = query.ref and query.ref.partition("#")[0]  # of the block, for a run of text
        if object_ref in self._windows:
            windows = {parse_ref(object_ref): self._windows[object_ref]}
        else:
            windows = {
                ref: window
                for window in self._list_windows(query.pid)
                for ref in self._search_window(window, expected, query)
            }
        roles = self._tree.get_roles(list(windows))
        pages = [ref for ref, number in roles.items() if number == WEB_PAGE]
        if not (query.ref or query.focused_only):
            self._pages = pages
        self._bus.send([build_update_request(page) for page in self._pages])
        candidates = [ref for ref in roles if object_ref in (None, "".join(ref))]
        refs = [ref for ref in candidates if roles[ref] in expected]
        names = self._tree.get_names(refs, uses_labels=bool(set(FIELDS) & set(query.roles)))
        items = [ref for ref in refs if roles[ref] == numbers.LIST_ITEM and not names[ref]]
        if items and self._tree.is_window_relative(items[0]):  # GTK 4 names only their labels
            names |= zip(items, self._tree.read_texts(items), strict=True)
        names = {ref: name for ref, name in names.items() if query.matches_name(name)}
        nodes = self._build_nodes(names, roles, windows, query)
        if blocks := [ref for ref in candidates if roles[ref] in TEXT_BLOCKS]:
            texts, labels = (
                read_blocks(self._tree, blocks, query),
                dict.fromkeys(blocks, numbers.LABEL),
            )
            nodes += split_into_runs(
                self._tree, self._build_nodes(texts, labels, windows, query), query
            )
        if pages:
            self._mark_behind_dialogs(
                nodes, [r for r in roles if roles[r] in ROLE_NUMBERS["dialog"]]
            )
        return nodes

    def flush_updates(self, node: Node, timeout: float) -> float:
        self._bus.timeout = timeout
        if self._tree.get_toolkit(ref := parse_ref(node.ref)).startswith(("gtk", "qt")):
            return 0  # the widgets themselves answer
        page = self._hit_tester.find_page(self._tree.list_ancestors(ref))
        return self._hit_tester.flush_updates(page, ref, node.bounds) if page else 0

    def find_obstacle(self, node: Node, timeout: float) -> str | None:
        tree, self._bus.timeout = self._tree, timeout
        if node.in_popup and parse_ref(node.ref) not in self._popup_items:
            return None
        ancestors = tree.list_ancestors(parse_ref(node.ref))
        if self._is_blocked_by_modal(ancestors):  # a closed list's items have bounds under it too
            return "a modal dialog blocks its window"
        if node.in_popup:
            return None
        scrollers = [
            r for r, role in tree.get_roles(ancestors).items() if role in numbers.SCROLLERS
        ]
        centre = Box(*node.bounds.center())
        if node.role in ("menuitem", "option"):  # its list may extend past those that contain it
            scrollers = scrollers[:1]
        if any(bounds and not bounds.contains(centre) for bounds in tree.get_bounds(scrollers)):
            return "it is scrolled out of view"
        if page := self._hit_tester.find_page(ancestors):
            return self._hit_tester.find_cover(page, ancestors, node)
        if node.role not in ("button", "checkbox"):  # a checkable group is a checkbox
            return None
        arguments = *node.bounds.center(), int(node.is_window_relative)
        hit = self._bus.one(
            method(ancestors[0], "Component.GetAccessibleAtPoint", "iiu", *arguments)
        )
        return describe_inner_control(
            tree, node, [hit] if exists(hit) and hit != ancestors[0] else []
        )

    def _is_blocked_by_modal(self, ancestors: list[Ref]) -> bool:
        tree, blocking = self._tree, State.SHOWING | State.MODAL
        if len(windows := tree.list_children(ancestors[-1:])) < 2:
            return False
        states = zip(windows, tree.get_states(windows), strict=True)
        modal = {window for window, bits in states if bits & blocking == blocking}
        return bool(modal) and modal.isdisjoint(ancestors)

    def has_exact_hit_test(self, ref: str) -> bool:
        return self._tree.get_toolkit(parse_ref(ref)).startswith("chrom")

    def get_row_bounds(self, node: Node, timeout: float) -> Box | None:
        tree, self._bus.timeout = self._tree, timeout
        roles = tree.get_roles(tree.list_ancestors(parse_ref(node.ref), uses_cache=False))

        def find_bounds(*role_numbers: int) -> Box | None:
            refs = [ref for ref, number in roles.items() if number in role_numbers]
            return next(iter(tree.get_bounds(refs[:1])), None)

        cell, table = find_bounds(*ROLE_NUMBERS["cell"]), find_bounds(*ROLE_NUMBERS["table"])
        if cell and table:  # a native table has no rows, and a grid may split each into several
            row = find_bounds(numbers.TABLE_ROW) or cell
            return Box(table.x, row.y, table.width, row.height)
        item = next((r for r in roles if roles[r] in (numbers.TABLE_ROW, numbers.LIST_ITEM)), None)
        bounds = item and tree.get_bounds([item])[0]
        return self._exclude_other_rows(item, bounds, node.bounds) if item and bounds else None

    def _exclude_other_rows(self, item: Ref, bounds: Box, anchor: Box) -> Box:
        """A list's item may hold a nested list, or further lines that are laid out like `anchor`."""
        tree, top, bottom = self._tree, bounds.y, bounds.bottom
        roles = tree.get_roles(self._search(item, {*ROLE_NUMBERS["label"], numbers.LIST_ITEM}))
        for ref, other in zip(roles, tree.get_bounds(roles), strict=True):
            if not other or other.y <= anchor.center()[1] <= other.bottom:
                continue
            is_aligned = abs(other.x - anchor.x) <= 2 and abs(other.height - anchor.height) <= 1
            if is_aligned or roles[ref] == numbers.LIST_ITEM:
                if other.y > anchor.y:
                    bottom = min(bottom, other.y + min(other.height, anchor.height) // 4)
                else:
                    top = max(top, other.bottom - min(other.height, anchor.height) // 4)
        return Box(bounds.x, top, bounds.width, bottom - top)

    def list_options(self, node: Node, timeout: float) -> list[str]:
        tree, self._bus.timeout = self._tree, timeout
        level, options = [parse_ref(node.ref)], list[Ref]()
        if node.role == "option":
            roles = tree.get_roles(tree.list_ancestors(level[0]))
            level = [ref for ref, number in roles.items() if number in numbers.LISTS][:1]
        for _ in range(_MAX_OPTION_DEPTH):
            roles = tree.get_roles(tree.list_children(level))
            options += [ref for ref in roles if roles[ref] in ROLE_NUMBERS["option"]]
            level = [ref for ref in roles if roles[ref] not in ROLE_NUMBERS["option"]]
        names = tree.get_names(options)
        return [names[ref] or tree.read_texts([ref])[0] for ref in options]

    def read_rows(self, table: Node, timeout: float) -> list[list[str]] | None:
        bus, ref = self._bus, parse_ref(table.ref)
        bus.timeout = timeout
        height, width = bus.all([prop(ref, "Table.NRows"), prop(ref, "Table.NColumns")])
        if not width or not 0 <= height * width <= _MAX_CELL_COUNT:
            return None
        bus.one(attributes := method(ref, "Accessible.GetAttributes"))  # Firefox loads them now
        cells = bus.all(
            [
                method(ref, "Table.GetAccessibleAt", "ii", row, column)
                for row in range(height)
                for column in range(width)
            ]
        )
        headers = bus.all([method(ref, "Table.GetColumnHeader", "i", c) for c in range(width)])
        if any(map(exists, headers)) and not set(headers) & set(cells):
            cells = headers + cells
        texts = self._tree.read_texts(cells)
        if int((bus.one(attributes) or {}).get("rowcount", height)) != height:
            return None  # a grid that creates its rows as they scroll into view
        if None in cells or bus.one(prop(ref, "Table.NRows")) != height:
            raise NoAnswer  # it changed during the read, which is then repeated
        return [texts[start : start + width] for start in range(0, len(texts), width)]

    def close(self) -> None:
        self._bus.close()

    def _list_windows(self, pid: int | None) -> list[Ref]:
        applications = self._tree.list_children([numbers.DESKTOP])
        for name, _ in applications:
            if name not in self._pids:
                call = Call(_BUS, _BUS[0], "GetConnectionUnixProcessID", "s", (name,))
                self._pids[name] = self._bus.one(call)
        applications = [ref for ref in applications if pid in (None, self._pids[ref[0]])]
        if not (windows := self._tree.list_children(applications)):
            raise NoTree(
                "the application publishes no elements. Chromium needs "
                "--force-renderer-accessibility; Tk and games have none"
            )
        return self._tree.filter_by_state(windows, State.SHOWING)

    def _search_window(self, window: Ref, roles: set[int], query: ElementQuery) -> list[Ref]:
        """Return the objects with `roles`. In a browser, also its pages and their dialogs."""
        is_browser = self._tree.is_browser(window)
        if query.pages_only and not is_browser:
            return []
        if query.focused_only:  # the application's own search would visit every cell of a sheet
            refs = (self._search if is_browser else self._walk)(window, roles)
            return self._tree.filter_by_state(refs, State.FOCUSED)
        if "label" in query.roles and self._tree.get_toolkit(window).startswith("gecko"):
            roles = roles | TEXT_BLOCKS
        if is_browser:
            return self._search(window, roles | {WEB_PAGE, *ROLE_NUMBERS["dialog"]})
        return self._search(window, roles)

    def _search(self, window: Ref, roles: set[int]) -> list[Ref]:
        bits = sum(1 << role for role in roles)
        words = [((bits >> 32 * n) + (1 << 31)) % (1 << 32) - (1 << 31) for n in range(5)]
        match_all, match_any = 1, 2
        states = [State.SHOWING.value, 0]
        rule: object = (states, match_all, {}, match_all, words, match_any, [], match_all, False)
        matches, role = self._bus.all(
            [
                method(window, "Collection.GetMatches", "(aiia{ss}iaiiasib)uib", rule, 1, 0, True),
                method(window, "Accessible.GetRole"),
            ]
        )
        if matches is None:
            return self._walk(window, roles)
        return [window, *matches] if role in roles else list(matches)

    def _walk(self, window: Ref, roles: Collection[int]) -> list[Ref]:
        """Search one level at a time, for toolkits with no Collection interface: Qt and GTK 4."""
        tree, matches, level = self._tree, list[Ref](), [window]
        lists: list[Ref] = []  # of drop-downs, which Qt calls showing even while they are closed
        for _ in range(numbers.MAX_DEPTH):
            kinds = tree.get_roles(level)
            matches += [ref for ref in level if kinds[ref] in roles]
            tables = [ref for ref in level if kinds[ref] in ROLE_NUMBERS["table"]]
            if _TABLE_PARTS.isdisjoint(roles):
                level = [ref for ref in level if ref not in tables]
            elif any(
                (count or 0) > _MAX_LISTED_CELL_COUNT
                for count in self._bus.all([prop(ref, "Accessible.ChildCount") for ref in tables])
            ):
                raise NoTree(f"a table has more than {_MAX_LISTED_CELL_COUNT} cells to list")
            if numbers.LIST_ITEM in roles:
                self._popup_items.update(tree.list_children(lists))
                lists = tree.list_children(r for r in level if kinds[r] in ROLE_NUMBERS["combobox"])
            if not (level := tree.filter_by_state(tree.list_children(level), State.SHOWING)):
                break
        return matches

    def _build_nodes(
        self,
        names: dict[Ref, str],
        roles: dict[Ref, int],
        windows: dict[Ref, Ref],
        query: ElementQuery,
    ) -> list[Node]:
        tree, refs, nodes = self._tree, list(names), []
        tops = list({windows[ref] for ref in refs})
        batches = [
            [prop(top, "Accessible.Name") for top in tops],
            [tree.build_bounds_call(top) for top in tops],
            [method(ref, "Accessible.GetState") for ref in refs],
            [tree.build_bounds_call(ref) for ref in refs],
        ]
        answers = iter(self._bus.all([call for batch in batches for call in batch]))
        titles = {top: numbers.parse_name(next(answers)) for top in tops}
        frames = {top: numbers.parse_bounds(next(answers)) for top in tops}
        all_states = [numbers.parse_states(next(answers)) for _ in refs]
        for ref, states, bounds in zip(
            refs, all_states, map(numbers.parse_bounds, answers), strict=True
        ):
            is_showing, window = bool(bounds and states & State.SHOWING), frames[windows[ref]]
            is_alive = query.ref and states and not states & State.DEFUNCT
            if not (window and (is_showing or is_alive)):
                continue
            role = next(role for role in query.roles if roles[ref] in ROLE_NUMBERS[role])
            window = window.copy(name=titles[windows[ref]])
            node = Node("".join(ref), role, names[ref], bounds or Box(0, 0), window)
            node.is_showing, node.is_window_relative = is_showing, tree.is_window_relative(ref)
            node.enabled, node.focused = (
                bool(states & State.SENSITIVE),
                bool(states & State.FOCUSED),
            )
            node.in_popup, node.modal = ref in self._popup_items, bool(states & State.MODAL)
            is_toggle = role in TOGGLES or roles[ref] == numbers.TOGGLE_BUTTON
            if is_toggle and not states & State.INDETERMINATE:
                node.checked = bool(states & (State.CHECKED | State.PRESSED))
            if roles[ref] == numbers.PASSWORD:
                node.length = self._bus.one(prop(ref, "Text.CharacterCount")) or 0
            elif role in (*FIELDS, "slider"):
                node.value = tree.get_value(ref, role)
            self._windows[node.ref] = windows[ref]
            nodes.append(node)
        return nodes

    def _mark_behind_dialogs(self, nodes: list[Node], dialogs: list[Ref]) -> None:
        dialog_bounds = dict(zip(dialogs, self._tree.get_bounds(dialogs), strict=True))
        for node in nodes:
            centre = Box(*node.bounds.center())
            if overlapping := {
                r for r, box in dialog_bounds.items() if box and box.contains(centre)
            }:
                ancestors = self._tree.list_ancestors(parse_ref(node.ref))
                if overlapping - set(ancestors) and (page := self._hit_tester.find_page(ancestors)):
                    cover = self._hit_tester.find_cover(page, ancestors, node)
                    node.is_behind_dialog = cover is not None
