"""Searching everything that a project has written for a secret."""

import json
import os

from ok_worker.vision.images import digest_of, read_image
from ok_worker.vision.ocr.reader import Reader
from support import TESTS


def find_leaks(project, text, *replies):
    """Return the generated files, and the `replies`, that have `text` in their name or content."""
    patterns = [f"{name}/**/*" for name in ("logs", "tests", "screenshots", "configs/.outbox")]
    patterns += ["ok_templates/*", "assets/*", "configs/.schedules-progress.json"]
    paths = [path for pattern in patterns for path in project.root.glob(pattern) if path.is_file()]
    leaks = [
        path
        for path in paths
        if path.suffix != ".lock" and text.encode() in os.fsencode(path) + path.read_bytes()
    ]
    return leaks + [reply for reply in replies if text in json.dumps(reply, default=repr)]


def find_images_showing(project, text):
    images = {path: read_image(path) for path in project.root.rglob("*.png")}
    assert images
    reader, distinct_paths = Reader(), {digest_of(i): path for path, i in images.items()}.values()
    return [
        path
        for path in distinct_paths
        if any(text in line.reading.text for line in reader.read(images[path]))
    ]


def use_file_keyring(project, path, **secrets):
    project.environment |= {
        "PYTHON_KEYRING_BACKEND": "support.file_keyring.FileKeyring",
        "PYTHONPATH": str(TESTS),
        "TEST_KEYRING": str(path),
    }
    if secrets:
        entries = {f"ok-runtime {project.root}/{name}": value for name, value in secrets.items()}
        path.write_text(json.dumps(entries))
    return project
