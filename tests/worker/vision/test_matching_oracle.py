"""Our search against plain `cv2.matchTemplate`, on seeded scenes that are hard for a shortcut."""

import cv2
import numpy as np
import pytest

from ok_worker.vision.matching import correlation
from ok_worker.vision.matching.haystack import Haystack
from support.pictures import Screen

HEIGHT, WIDTH = 301, 403


def noise(rng, height, width, grain):
    coarse = rng.integers(0, 256, (height // grain + 2, width // grain + 2, 3), np.uint8)
    return cv2.resize(coarse, None, fx=grain, fy=grain, interpolation=cv2.INTER_CUBIC)[
        :height, :width
    ].copy()


def glyphs(rng):
    screen = Screen((WIDTH, HEIGHT))
    for y in range(0, HEIGHT, 13):
        screen.text(0, y, "".join(rng.choice(list("il1|oO0ce.,:8B"), 90)), int(rng.integers(8, 13)))
    return screen.pixels


def thin_lines(rng):
    frame = np.full((HEIGHT, WIDTH, 3), 250, np.uint8)
    for _ in range(90):
        start, end = rng.integers(0, WIDTH, (2, 2)).tolist()
        cv2.line(
            frame,
            start,
            [start[0], end[1]] if rng.random() < 0.4 else end,
            rng.integers(0, 200, 3).tolist(),
        )
    return frame


def colour_only(rng):
    across = noise(rng, HEIGHT, WIDTH, 5)[..., :2] // 4
    return np.dstack([96 + across[..., 0], 96 + across[..., 1], 192 - across.sum(axis=2)]).astype(
        np.uint8
    )


def repeated(rng):
    tile = noise(rng, *rng.integers(9, 30, 2), 3)
    return np.tile(tile, (HEIGHT // 9 + 1, WIDTH // 9 + 1, 1))[:HEIGHT, :WIDTH].copy()


def faint(rng):
    return noise(rng, HEIGHT, WIDTH, 6) // 40 + np.uint8(240)


def scenery(rng):
    return cv2.addWeighted(noise(rng, HEIGHT, WIDTH, 24), 0.7, noise(rng, HEIGHT, WIDTH, 2), 0.3, 0)


def exact_score(frame, template, x, y):
    window = frame[y : y + template.shape[0], x : x + template.shape[1]]
    one, other = (image - image.mean(axis=(0, 1)) for image in (window, template))
    return (one * other).sum() / (np.linalg.norm(one) * np.linalg.norm(other) or 1)


@pytest.mark.parametrize("scene", [glyphs, thin_lines, colour_only, repeated, faint, scenery])
def test_no_match_is_lost_and_no_score_changes(scene, monkeypatch):
    rng, sifted, matches = np.random.default_rng(7), [], 0
    confirm = correlation._confirm
    monkeypatch.setattr(correlation, "_confirm", lambda *a: sifted.append(1) or confirm(*a))
    for case in range(60):
        frame = scene(rng)
        height, width = rng.integers(5, 70, 2)
        x, y = rng.integers(0, WIDTH - width), rng.integers(0, HEIGHT - height)
        template = frame[y : y + height, x : x + width].copy()
        # Copies in the corners and anywhere, blended so that they score around any threshold.
        corners = [
            (0, 0),
            (WIDTH - width, 0),
            (0, HEIGHT - height),
            (WIDTH - width, HEIGHT - height),
        ]
        for x, y in corners + [rng.integers(0, (WIDTH - width, HEIGHT - height)) for _ in range(4)]:
            other = rng.choice(
                [frame[y : y + height, x : x + width], 255 - cv2.blur(template, (5, 5))]
            )
            share = rng.uniform(0.55, 1)
            frame[y : y + height, x : x + width] = cv2.addWeighted(
                template, share, other, 1 - share, 0
            )
        if case % 5 == 0:
            frame, template = frame[..., 1].copy(), template[..., 1].copy()
        needle, threshold = correlation.Needle(template), rng.choice([0.6, 0.8, 0.9, 0.95, 0.99])
        if needle.flat:
            continue
        oracle = cv2.matchTemplate(frame, template, cv2.TM_CCOEFF_NORMED)
        xs, ys, values = correlation.scores(Haystack(frame), needle, threshold)
        ours = dict(zip(zip(xs.tolist(), ys.tolist(), strict=True), values.tolist(), strict=True))
        assert len(ours) == len(xs)
        theirs = {(x, y) for y, x in np.argwhere(oracle >= threshold + 1e-4).tolist()}
        # Where the two differ, it must be OpenCV's float32 that strays from the definition.
        for x, y in theirs - ours.keys():
            assert exact_score(frame, template, x, y) < threshold + 1e-4, (case, x, y)
        for (x, y), value in ours.items():
            if abs(value - oracle[y, x]) > 1e-3:
                assert abs(value - exact_score(frame, template, x, y)) < 1e-4
        matches += len(theirs)
    assert matches > 100 and len(sifted) > 15, "the scenes no longer test the shortcut"


@pytest.mark.parametrize("scene", [glyphs, thin_lines, colour_only, repeated, faint, scenery])
def test_the_last_resort_alone_loses_no_match_either(scene, monkeypatch):
    monkeypatch.setattr(correlation, "_sift", lambda *_: None)
    test_no_match_is_lost_and_no_score_changes(scene, monkeypatch)
