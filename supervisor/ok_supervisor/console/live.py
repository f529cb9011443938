"""The console's Live view: watching the target, taking control of it, and recording."""

import base64
import contextlib
import json
import os
from pathlib import Path
from typing import Annotated, Any

import anyio
from pydantic import Field

from ok_protocol import queries
from ok_protocol.errors import Code, Refusal
from ok_protocol.files import save_users_file, saving
from ok_protocol.messages import RECORDING, Attempt, Gesture
from ok_protocol.run_request import RunRequest
from ok_protocol.runs import RunRecord
from ok_protocol.shared_state import Snapshot
from ok_protocol.trace import LIVE_STEPS, TRACE, is_marked
from ok_supervisor import pictures
from ok_supervisor.console.history import lines_before
from ok_supervisor.core.core import Core

_NOT_LAUNCHED = "The application is not open. A task, or Take control, will launch it."


class LiveView:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._trigger_steps: list[Any] = []

    async def live_view(self, after: float = 0) -> dict[str, Any]:
        """The target, unless it is still the frame `after`, and the latest matches and clicks."""
        core, trouble = self._core, None
        if core.boot_error:
            trouble = "The worker cannot start."
        elif core.idle:
            try:
                with anyio.move_on_after(1):
                    self._trigger_steps = await core.query(queries.Glance())
            except Refusal as refusal:
                trouble, self._trigger_steps = refusal.message, []
                if core.state.settings.windows.launch and trouble.startswith("No window matches"):
                    trouble = _NOT_LAUNCHED
        # One number that differs for each frame, even across a restart of the supervisor.
        serial = os.getpid() + core.frames_posted / 2**24
        snapshot = core.get_preview_frame() if serial != after else None
        image = await anyio.to_thread.run_sync(_data_url, snapshot) if snapshot else None
        return {"serial": serial, "image": image, "trouble": trouble, "steps": self._latest_steps()}

    async def take_control(self, record: bool = False) -> RunRecord:
        """A run in which the page sends the input. It ends when the page falls silent."""
        job = Attempt(person="record" if record else "control", hooks=False)
        if self._core.active_run:
            raise Refusal(Code.BUSY, "A run is in progress. Stop it, or wait for it to end.")
        self._core.gestures.reset()
        return await self._core.submit(RunRequest(job), 0)

    async def send_gestures(
        self, run_id: str, gestures: list[Gesture], leaving: bool = False
    ) -> dict[str, Any]:
        record, queue = self._core.run_record(run_id), self._core.gestures
        if record.state.terminal:
            path = self._recording(run_id)
            code = path.read_text("utf-8") if path.exists() else ""
            return {"ended": True, "code": code, "trouble": record.error, "file": str(path)}
        queue.put(gestures, leaving=leaving)
        return {"ended": False, "code": queue.code, "trouble": queue.trouble}

    async def save_recording(
        self, run_id: str, name: Annotated[str, Field(pattern=r"^\w{1,60}$")]
    ) -> str:
        """Returns its path within the project."""
        root = self._core.project.root
        path = root / ("src/tasks" if (root / "src").is_dir() else "tasks") / f"{name}.py"
        if path.exists():
            raise Refusal(Code.BAD_FILE, f"{path} exists. Choose another name.")
        with saving(path):
            save_users_file(path, self._recording(run_id).read_bytes(), within=root)
        return path.relative_to(root).as_posix()

    def _recording(self, run_id: str) -> Path:
        return Path(self._core.run_record(run_id).artifact_directory, RECORDING)

    def _latest_steps(self) -> list[Any]:
        active = self._core.active_run
        record = active or next(reversed(list(self._core.last_finished.values())), None)
        if not record or (self._trigger_steps and not active):
            return self._trigger_steps
        steps = []
        _, tail = lines_before(Path(record.artifact_directory, TRACE), None, 16 << 10)
        for line in tail.splitlines():
            with contextlib.suppress(ValueError):
                steps.append(json.loads(line))
        return [step for step in steps if is_marked(step)][-LIVE_STEPS:]


def _data_url(snapshot: Snapshot) -> str:
    jpeg = pictures.jpeg(pictures.pixels(snapshot))
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
