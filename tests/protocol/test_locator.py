import json
import random
import re

import pytest

from ok_protocol.locator import RELATIONS, Cell, Locator, Relative

NAMES = ["Save", "a 'b' \"c\"", "保存", re.compile(r"Item \d+", re.IGNORECASE)]


def generate_locator(generator, depth=0):
    name = generator.choice(NAMES)
    arguments = generator.choice(
        [
            {"text": name, "contains": generator.random() < 0.5},
            {"text": NAMES[:2], "exact": True},
            {"role": "button", "name": name},
            {"label": name},
            {"feature": ["a", "b"], "threshold": 0.9},
        ]
    )
    anchor = (
        generate_locator(generator, depth + 1) if generator.random() < 0.5 - depth / 4 else name
    )
    regions = [
        None,
        "top",
        [1, 2, 3, 4],
        Relative(generator.choice(RELATIONS), anchor),
        Cell(anchor, name),
    ]
    return Locator(**arguments, box=generator.choice(regions))


def test_a_locator_survives_json_and_is_hashable():
    generator = random.Random(25)
    for locator in (generate_locator(generator) for _ in range(500)):
        restored = Locator.from_dict(json.loads(json.dumps(locator.to_dict())))
        assert (restored, hash(restored)) == (locator, hash(locator))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "but got none"),
        ({"text": "a", "role": "button"}, "but got text and role"),
        ({"text": ""}, "is empty"),
        ({"text": "a", "name": "b"}, "only with role="),
    ],
)
def test_a_locator_names_exactly_one_kind_of_target(arguments, message):
    with pytest.raises(ValueError, match=message):
        Locator(**arguments)
