"""`ok generate_templates`."""

import contextlib
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from ok_protocol.files import EXPORT_PROGRESS
from ok_supervisor.cli.common import Config, Folder, Json, print_json, project_in
from ok_supervisor.cli.session import open_session


@contextlib.contextmanager
def _showing(progress: Path) -> Iterator[None]:
    def show() -> None:
        while not done.wait(2):
            with contextlib.suppress(OSError):
                print(progress.read_text("ascii"), file=sys.stderr)

    done = threading.Event()
    progress.unlink(missing_ok=True)
    threading.Thread(target=show, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def generate_templates(
    *, config: Config = None, json: Json = False, project: Folder = None
) -> None:
    """Check ok_templates/coco_annotations.json, and export its features to assets/."""
    chosen = project_in(project, config)
    with open_session(chosen) as session, _showing(chosen.root / EXPORT_PROGRESS):
        report = session.call("generate_templates")
    if json:
        print_json(report)
    else:
        print(f"Exported {len(report['features'])} features to {report['path']}")
        for problem in report["problems"]:
            print(f"  {problem}")
