"""Work that is saved by remembering: between runs, between frames, and during an animation."""

import sqlite3
import time

import cv2
import numpy as np
import pytest

from ok_protocol.files import OCR_CACHE
from ok_worker.vision.authoring import export
from ok_worker.vision.matching import correlation
from ok_worker.vision.matching.haystack import Haystack
from ok_worker.vision.ocr import memory
from support.pictures import Screen, write_coco

READ = "return [[(b.name, b.bbox, b.confidence) for b in self.ocr()], bool(self.find_text('Invoice')), 'openvino' in sys.modules]"


@pytest.fixture
def read(project, display, app):
    app("label('Invoice', 40, 40), label('hunter-22', 40, 90), canvas.focus_set()")
    project.environment |= display.environment | {"PIN": "hunter-22"}
    project.configure(windows={"title": app.title})
    server = project.serve()
    return lambda code=READ: (project.cli("restart"), server.result(code, top="import sys"))[1]


def test_a_new_process_reads_what_was_seen_with_no_network_and_survives_damage(project, app, read):
    first, again, path = read(), read(), project.root / OCR_CACHE
    assert first[:2] == again[:2] and first[1:] == [True, True] and again[2] is False
    assert b"Invoice" not in path.read_bytes()
    with sqlite3.connect(path) as database:  # each entry gets another's content
        database.execute("UPDATE entries SET sealed = (SELECT max(sealed) FROM entries)")
    database.close()
    assert read() == first
    path.write_bytes(b"not a database" * 999)
    assert read() == first
    app("canvas.delete('Invoice'), label('Invoiced', 40, 40)")
    assert read()[1] is False


def test_a_secret_is_not_kept_and_nothing_is_with_the_trace_off(project, app, read):
    code = "self.secret('PIN'), self.ocr()\nreturn 'openvino' in sys.modules"
    assert read(code) and read(code)
    (project.root / OCR_CACHE).unlink()
    project.configure(windows={"title": app.title}, worker={"trace": False})
    assert read()[2] and not (project.root / OCR_CACHE).exists()


def test_the_file_is_bounded_and_belongs_to_one_model(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "MAX_BYTES", 200_000)
    (model := tmp_path / "model").write_text("one")
    kept = memory.Memory(path := tmp_path / "cache", 7, [model])
    for number in range(300):
        kept.keep({(key := kept.key(str(number))): "x" * 3000})
    assert path.stat().st_size < 250_000 and kept.recall([key])
    model.write_text("another")
    other = memory.Memory(path, 7, [model])
    assert not other.recall([other.key("299")])


@pytest.mark.parametrize("seed", range(6))
def test_searching_only_what_changed_gives_opencvs_answer(seed):
    random = np.random.default_rng(seed)
    frame = cv2.resize(random.integers(0, 255, (90, 160, 3), np.uint8), (640, 360))
    needle, alive, places = correlation.Needle(frame[50:74, 60:90].copy()), [], [(60, 50)]
    for _ in range(12):
        frame = frame.copy()
        for _ in range(random.integers(1, 3)):  # a new copy, or damage at the corner of an old one
            x, y = random.integers(0, [611, 337]).clip(0, [610, 336])
            frame[y : y + 24, x : x + 30], old = needle.image, places[random.integers(len(places))]
            frame[old[1] + 20 : old[1] + 30, old[0] + 20 : old[0] + 40] //= 2
            places.append((x, y))
        frame.flags.writeable = False
        alive.append(Haystack(frame))
        found = correlation.scores(alive[-1], needle, 0.9)
        true = cv2.matchTemplate(frame, needle.image, cv2.TM_CCOEFF_NORMED)
        pairs = sorted(zip(found.ys.tolist(), found.xs.tolist(), strict=True))
        assert len(pairs) == len(set(pairs)) and set(pairs) >= set(
            map(tuple, np.argwhere(true > 0.901).tolist())
        )
        assert np.allclose(found.values, true[found.ys, found.xs], atol=1e-3)


def test_text_inside_an_animation_is_found(project, display, app):
    app(
        "globals().update(spin=lambda n=0: (canvas.delete('o'), canvas.create_oval(n % 99, 100, n % 99 + 40, 140, fill='red', tags='o'), root.after(20, spin, n + 7)))"
    )
    project.environment |= display.environment
    project.configure(windows={"title": app.title})
    server = project.serve()
    app("spin()")
    record = server.begin("self.expect_text('Ready', 20)")
    time.sleep(2), app("label('Ready', 250, 110)")
    assert server.finish(record)["state"] == "succeeded"


def test_a_large_export_still_tells_apart_two_states_in_distant_screenshots(tmp_path, monkeypatch):
    on, off = (Screen().checkbox(100, 100, state).pixels for state in (True, False))
    between = [(Screen().icon(9 * n, 9).pixels, {}) for n in range(6)]
    source, box = tmp_path / "source/coco.json", [97, 97, 26, 26]
    write_coco(source, (on, {"on": box}), *between, (off, {"off": box}))
    steps = []
    export.generate_templates(source, tmp_path / "all/coco.json", lambda *step: steps.append(step))
    monkeypatch.setattr(export, "_ALL_PAIRS", 0)
    export.generate_templates(source, tmp_path / "near/coco.json")
    every, near = ((tmp_path / name / "coco.json").read_text() for name in ("all", "near"))
    assert every == near and '"score"' in near and steps[-1] == (7, 8)
