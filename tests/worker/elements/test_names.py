import pytest

from ok_worker.box import Box
from ok_worker.locators.names import filter_by_name


@pytest.mark.parametrize(
    ("role", "expected", "names", "matches"),
    [
        ("button", "Save", ["💾 Save…", "Save as"], ["💾 Save…"]),
        ("button", "Save", ["SAVE", "Save:", "Save"], ["Save"]),
        ("textbox", "Town", ["\u200fTown\xa0:"], ["\u200fTown\xa0:"]),
        ("label", "✅ Passed", ["❌ Passed", "Passed"], []),
        ("label", "Passed", ["❌ Passed"], []),
        ("label", "1 2", ["12", "1  2"], ["1  2"]),
        ("label", "x²", ["x2"], []),
        ("option", "MW", ["mW", "MW…"], []),
        ("cell", "e\u0301", ["é", "É"], ["é"]),
    ],
)
def test_a_published_name_is_matched_without_the_tolerances_of_ocr(role, expected, names, matches):
    boxes = [Box(0, 0, name=name) for name in names]
    assert [box.name for box in filter_by_name(boxes, [expected], role)] == matches
