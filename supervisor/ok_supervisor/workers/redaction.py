"""Blanking the secrets in a shared frame that the worker has not searched for them."""

import dataclasses
import subprocess
from pathlib import Path

import anyio

from ok_protocol import masking
from ok_protocol.errors import Code, Refusal
from ok_protocol.messages import RedactionRequest
from ok_protocol.settings import Ocr
from ok_protocol.shared_state import Snapshot
from ok_supervisor.workers.process import worker_command

_TIMEOUT_S = 40


async def redact_snapshot(snapshot: Snapshot, root: Path, ocr: Ocr) -> Snapshot:
    """Return `snapshot` as it may be saved. OCR runs in a new process, as the worker may be frozen."""
    secret_count = masking.count_secrets(on_screen=True)
    if snapshot.scanned_secret_count >= secret_count:
        return snapshot
    secrets = [s for s in masking.list_secrets() if masking.is_known_secret(s, on_screen=True)]
    request = RedactionRequest(width=snapshot.width, ocr=ocr, secrets=secrets)

    def run_redaction() -> bytes:
        return subprocess.run(
            worker_command("ok_worker.process.redact"),
            input=request.model_dump_json().encode() + b"\n" + snapshot.pixels,
            cwd=root,
            capture_output=True,
            check=True,
            timeout=_TIMEOUT_S,
        ).stdout

    try:
        pixels = await anyio.to_thread.run_sync(run_redaction, abandon_on_cancel=True)
    except (OSError, subprocess.SubprocessError) as error:
        raise Refusal(
            Code.NO_FRAME,
            f"The frame is withheld, since OCR could not search it for secrets: {error} "
            "Run `ok doctor`.",
        ) from None
    return dataclasses.replace(snapshot, pixels=pixels, scanned_secret_count=secret_count)
