import cv2
import numpy as np
from src.tasks.read_screen import ReadScreenTask


def test_it_reads_the_screen_and_sends_nothing(ok_harness):
    # A real test gives set_image the path of a screenshot, such as one in ok_templates/.
    picture = np.full((120, 400, 3), 255, np.uint8)
    cv2.putText(picture, "Welcome", (40, 70), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 0, 0), 2)
    ok_harness.set_image(picture)

    assert ok_harness.task(ReadScreenTask).run() == ["Welcome"]
    assert ok_harness.inputs == []
