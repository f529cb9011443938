"""A built-in task, registered as `["ok", "DiagnosisTask"]`."""

import psutil

from ok_worker.task.base import BaseTask


class DiagnosisTask(BaseTask):
    """Captures and reads the target until it is stopped, and shows how fast that goes."""

    name = "Diagnosis"
    description = "Measures capture and OCR on the target, until you stop it."

    def run(self) -> None:
        now, process = self.executor.clock.now, psutil.Process()
        frames, capturing, reading = 0, 0.0, 0.0
        process.cpu_percent()
        while True:
            began = now()
            height, width = self.next_frame().shape[:2]
            captured = now()
            lines = self.ocr()
            frames += 1
            capturing, reading = capturing + captured - began, reading + now() - captured
            self.info |= {
                "Resolution": f"{width}x{height}",
                "Frames": frames,
                "Frame Rate": round(frames / max(capturing + reading, 1e-6), 1),
                "Capture Latency": f"{capturing / frames * 1000:.1f} ms",
                "OCR Latency": f"{reading / frames * 1000:.1f} ms",
                "Lines Read": len(lines),
                "Memory": f"{process.memory_info().rss >> 20} MB",
                "CPU": f"{process.cpu_percent():.0f}% of a core",
            }
            self.executor.on_task_change()
            self.sleep(0.1)
