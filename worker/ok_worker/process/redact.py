"""Run as a program: blank the secrets in one frame, for a supervisor whose worker is busy or dead.

Standard input has a `RedactionRequest` on one line, then the pixels. The result goes to standard output.
"""

import sys
from pathlib import Path

import numpy as np

from ok_protocol import masking
from ok_protocol.messages import RedactionRequest
from ok_worker.vision.ocr.reader import Reader
from ok_worker.vision.ocr.secret_regions import blank_regions, locate_secrets


def main() -> None:
    request = RedactionRequest.model_validate_json(sys.stdin.buffer.readline())
    pixels = np.frombuffer(sys.stdin.buffer.read(), np.uint8).reshape(-1, request.width, 3)
    for secret in request.secrets:
        masking.add_secret(secret)
    lines = Reader.from_settings(Path.cwd(), request.ocr).read(pixels)
    sys.stdout.buffer.write(blank_regions(pixels, locate_secrets(lines)).tobytes())


if __name__ == "__main__":
    main()
