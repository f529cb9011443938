"""Template search through the task API, beside `cv2.matchTemplate`."""

import functools
import json
import statistics
import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks import screens
from benchmarks.maa import Maa
from benchmarks.report import median, ms, row, seconds, table
from ok import BaseTask, generate_templates
from ok.test import Harness
from ok_worker.context.trace import FileTrace
from support.pictures import write_coco

maa = functools.cache(Maa)


def traced_task(folder, **matching):
    harness = Harness({"template_matching": matching}, folder)
    harness.executor.activity.trace = FileTrace(
        Path(tempfile.mkdtemp(dir=folder)), harness.executor.redactor
    )
    harness.executor.activity.trace.begin(1)
    return harness, harness.task(BaseTask)


def controls(frame, count, seed=0):
    """Boxes around icons and words, as a person would annotate them."""
    scale = max(frame.shape[0] // 1080, 1)
    edges = cv2.dilate(cv2.Canny(frame, 60, 160), np.ones((3 * scale, 7 * scale), np.uint8))
    boxes = cv2.connectedComponentsWithStats(edges)[2][1:, :4].tolist()
    boxes = [box for box in boxes if 12 <= box[2] / scale <= 160 and 12 <= box[3] / scale <= 80]
    chosen = np.random.default_rng(seed).choice(len(boxes), count, replace=count > len(boxes))
    return {f"control {n}": boxes[index] for n, index in enumerate(chosen)}


def compare(name, harness, task, frame, features, threshold):
    def unseen():
        frame[:, [0, -1], 0] ^= 1  # from corner to corner, so that no earlier search is of use
        harness.set_image(frame)
        task.width  # noqa: B018 (takes the frame)
        task.executor.activity.trace.flush()

    def search(feature):
        return task.find_one(feature, box="full_screen", threshold=threshold)

    ratios, others, plain, wrong, present = [], [], 0, 0, 0
    unseen()
    for feature in features:
        template, best, found = task.get_feature_by_name(feature).mat, [], []
        theirs = seconds(
            lambda: best.append(cv2.minMaxLoc(cv2.matchTemplate(frame, template, 5))[1])
        )
        ours = median(lambda: found.append(search(feature)), 3, unseen)
        other = maa().searcher(template, threshold)
        ratios.append(theirs / ours), others.append(seconds(lambda: other(frame)) / ours)
        plain, present = plain + theirs, present + bool(found[0])
        wrong += (
            abs(found[0].confidence - best[0]) > 1e-3 if found[0] else best[0] > threshold + 1e-3
        )
    together = median(lambda: [search(feature) for feature in features], 3, unseen)
    counts = f"{present} of {len(features)}"
    row(
        name,
        threshold,
        counts,
        f"{statistics.median(ratios):.1f}×",
        f"{min(ratios):.1f}×",
        f"{plain / together:.1f}×",
        f"{statistics.median(others):.1f}×",
        wrong,
    )


def run(corpus):
    table(
        "Whole-frame search",
        "Threshold",
        "Present",
        "Median (target 10×)",
        "Worst (1×)",
        "50 on one frame (20×)",
        "Against MaaFramework (20× at 0.9)",
        "Lost or changed",
    )
    with tempfile.TemporaryDirectory() as folder:
        desktops = {size: screens.desktop(*size) for size in [(1920, 1080), (3840, 2160)]}
        with screens.pages() as render:
            others = {size: render(2, *size, 150)[0] for size in desktops}
        for size, frame in desktops.items():
            write_coco(
                Path(folder, "assets/coco_annotations.json"), (frame, boxes := controls(frame, 50))
            )
            harness, task = traced_task(folder)
            compare(f"Desktop, {size[1]}p", harness, task, frame, list(boxes), 0.9)
            compare(
                f"Another desktop screen, {size[1]}p", harness, task, others[size], list(boxes), 0.9
            )
        if corpus:
            on_corpus(corpus, folder)
        frame = desktops[1920, 1080]
        write_coco(
            Path(folder, "assets/coco_annotations.json"), (frame, boxes := controls(frame, 50))
        )
        mostly_unchanged(*traced_task(folder), frame, list(boxes))
        many_features(desktops[1920, 1080], Path(folder))
        task.executor.activity.trace.flush()


def on_corpus(corpus, folder):
    harness, task = traced_task(
        folder,
        coco_feature_json=str(corpus / "assets/coco_annotations.json"),
        default_threshold=0.8,
    )
    names = sorted(name for name in harness.executor.features.labels if not name.startswith("box_"))
    for offset, screen in enumerate(["in_combat", "echo_enhance", "big_map"]):
        frame = cv2.resize(cv2.imread(str(corpus / f"screens/{screen}.png")), (1920, 1080))
        for threshold in (0.9, 0.8):
            compare(
                f"Game, {screen}, 1080p", harness, task, frame, names[offset::5][:50], threshold
            )
    frame = cv2.resize(cv2.imread(str(corpus / "screens/5_to_1.png")), (3840, 2160))
    compare("Game, 5_to_1, 2160p", harness, task, frame, names[3::5][:50], 0.9)
    agreed = []
    for screen, expected in json.loads((corpus / "expected.json").read_bytes()).items():
        harness.set_image(corpus / "screens" / screen)
        for name, (*bbox, _) in expected["present"].items():
            agreed.append(
                bool(found := task.find_one(name))
                and np.abs(np.subtract(found.bbox, bbox)).max() <= 2
            )
        agreed += [not task.find_one(name) for name in expected["absent"]]
    print(
        f"\nAt their annotated places, {sum(agreed)} of {len(agreed)} answers agree with ok-script's."
    )


def mostly_unchanged(harness, task, frame, features):
    """A patch of 4% of the frame is replaced between one search and the next."""
    ratios, frame = [], frame.copy()
    harness.set_image(frame)
    for number, feature in enumerate(features):
        template = task.get_feature_by_name(feature).mat
        theirs = seconds(lambda: cv2.minMaxLoc(cv2.matchTemplate(frame, template, 5)))
        search = lambda: task.find_one(feature, box="full_screen", threshold=0.9)

        def change():
            patch = np.s_[15 * number :, 25 * number :]
            frame[patch][:216, :384] = np.roll(frame[patch][:216, :384], 7, axis=1) ^ 1
            harness.set_image(frame), task.width, task.executor.activity.trace.flush()

        search()
        ratios.append(theirs / median(search, 3, change))
    print(f"\nWith 4% of a 1080p frame changed: {statistics.median(ratios):.0f}× (target 40×).")


def many_features(frame, folder):
    table(
        "Features, 25 to a screenshot",
        "First export",
        "Export again",
        "Load and first lookup",
        "Lookup where annotated",
    )
    for count in (25, 200, 2000):
        root = folder / str(count)
        files = root / "ok_templates/coco_annotations.json", root / "assets/coco_annotations.json"
        shots = [np.roll(frame, (13 * n, 23 * n), (0, 1)) for n in range(count // 25)]
        boxes = [controls(shot, 25, n).values() for n, shot in enumerate(shots)]
        named = [
            {f"control {25 * n + k}": b for k, b in enumerate(own)} for n, own in enumerate(boxes)
        ]
        write_coco(files[0], *zip(shots, named, strict=True))
        exports = [seconds(lambda: generate_templates(*files)) for _ in range(2)]
        harness, task = traced_task(root)
        harness.set_image(frame)
        lookup = lambda: task.find_one("control 5")
        row(count, *map(ms, exports), ms(seconds(lookup)), ms(median(lookup, 200)))
