"""Masking finds a secret in every form, and leaves other text as it is."""

import base64
import csv
import html
import io
import json
import random
import reprlib
import shlex
import string
from urllib.parse import quote, quote_plus, urlencode

import pytest

from ok_protocol import masking

SECRET = "Tr0ub4dor & 'hörse'/\"电\"\\n%41"


def format_csv(text):
    csv.writer(output := io.StringIO()).writerow([text])
    return output.getvalue()


ENCODERS = [
    quote,
    quote_plus,
    html.escape,
    ascii,
    repr,
    json.dumps,
    shlex.quote,
    format_csv,
    lambda text: urlencode({"key": text}),
    lambda text: repr(text.encode()),
    lambda text: json.dumps({"key": text}, ensure_ascii=False),
]


@pytest.fixture(autouse=True)
def empty_registries(monkeypatch):
    monkeypatch.setattr(masking, "_secrets", masking._SecretRegistry())
    monkeypatch.setattr(masking, "_typed", masking._TypedRegistry())


@pytest.mark.parametrize("seed", range(4))
def test_any_nesting_of_encodings_is_masked(seed):
    generator = random.Random(seed)
    for _ in range(100):
        specials = generator.choices(" &'\"<>/%+=é电😀\\$", k=4)
        parts = [
            "".join(generator.choices(string.ascii_uppercase[6:], k=3)) + "z" for _ in range(5)
        ]
        secret = parts[0] + "".join(map(str.__add__, specials, parts[1:], strict=True))
        masking.add_secret(secret)
        text = f"before {secret} after"
        for encode in generator.choices(ENCODERS, k=generator.randint(0, 3)):
            text = encode(text)
        masked = masking.mask(text)
        assert not any(part in masked for part in parts), (secret, text, masked)
        assert "before" in masked and "after" in masked


@pytest.mark.parametrize(
    "transform",
    [
        lambda text: text[:10],
        lambda text: f"{text:.12}...",
        lambda text: text[-12:],
        lambda text: reprlib.repr(text * 2),
        lambda text: quote(text)[:14],
        lambda text: f"{text[:15]}abc",
        str.upper,
        lambda text: text.encode().hex(),
        *(lambda text, n=n: base64.b64encode(b"u" * n + text.encode()).decode() for n in range(3)),
    ],
)
def test_a_truncated_or_recoded_secret_is_masked(transform):
    masking.add_secret(secret := "Xk29-prod/7fQz&81mLpa")
    assert len(masking.mask(transform(secret)).replace("***", "")) < 8


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        ("password123", "Enter the password: "),
        ("ACME-2024-prod-Xk29", "order ACME-2024-0001"),
        ("json://127.0.0.1:4000/t0ken", "json://127.0.0.1:4000 http://127.0.0.1:4000/mcp"),
        ("alice@example.com", "bob@example.com"),
        ("alice.smith@example.com", "alice.smith wrote"),
        ("42", "1042 4.42 420"),
    ],
)
def test_text_that_only_shares_a_part_with_a_secret_is_kept(secret, text):
    masking.add_secret(secret)
    assert masking.mask(text) == text and masking.mask(f"x {secret}!") == "x ***!"


def test_a_stream_is_masked_however_it_is_split():
    masking.add_secret(SECRET)
    text = f"a {SECRET}, Tr0u\n{'x' * 70_000}{json.dumps(SECRET)}{'y' * 16_370} and {SECRET}"
    expected = text.replace(SECRET, "***").replace(json.dumps(SECRET), '"***"')
    data = text.encode()
    for size in (997, 4096, 70_050, len(data)):
        masker = masking.StreamMasker()
        chunks = [masker.feed(data[n : n + size]) for n in range(0, len(data), size)]
        assert b"".join([*chunks, masker.finish()]).decode() == expected
    masker = masking.StreamMasker()
    assert b"".join(masker.feed(bytes([byte])) for byte in f"{SECRET}\n".encode()) == b"***\n"


def test_a_reading_loses_only_its_secret_even_if_misread():
    masking.add_secret("Tr0ub4dor&horse")
    assert masking.mask_line("Signed in as TrOub4dor&horse today") == "Signed in as *** today"
    assert masking.mask_reading("as TrOub4dor&horse") == "as *** (inexact)"
    assert masking.mask_line("ub4dor&hor") == "***"
    assert masking.mask_line("Trouble with a door and a horse") == "Trouble with a door and a horse"


def test_a_document_keeps_the_values_that_programs_parse():
    masking.add_secret("2027")
    document = {"run_id": "2027-1", "error": "pin 2027", "result": {"path": 2027, "2027": 1}}
    expected = {"run_id": "2027-1", "error": "pin ***", "result": {"path": "***", "***": 1}}
    assert masking.mask_document(document) == expected


def test_typed_text_is_shown_once_it_is_expected_unless_it_is_a_password():
    masking.add_typed("order"), masking.add_typed("Harbour")
    masking.add_typed("hunter22", is_password=True)
    assert masking.mask_evidence("orders.py: order") == "orders.py: <typed text>"
    assert masking.mask_reading("Harbourl") == "<typed text>l"
    masking.unmask_typed('text "Harbour" or "hunter22"')
    assert masking.mask_reading("Harbourl hunter22") == "Harbourl <typed text>"
