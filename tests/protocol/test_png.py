import io

import numpy as np
import PIL.Image
import pytest

from ok_protocol.png import png
from ok_worker.vision.images import read_client, read_image


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (9, 1), (301, 403)])
def test_other_programs_read_back_the_same_pixels(tmp_path, shape):
    whole = np.random.default_rng(0).integers(0, 256, (shape[0] + 2, shape[1] + 2, 3), np.uint8)
    pixels, path = whole[1:-1, 1:-1], tmp_path / "图.png"
    path.write_bytes(png(pixels, (1, 1)))
    PIL.Image.open(io.BytesIO(path.read_bytes())).verify()
    assert np.array_equal(read_image(path), pixels) and read_client(path) == (1, 1)
