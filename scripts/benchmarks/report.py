"""Timing, and printing results as Markdown table rows."""

import statistics
import time


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median(work, times=15, before=lambda: None):
    return statistics.median((before(), seconds(work))[1] for _ in range(times))


def ms(duration):
    return f"{duration * 1000:,.0f} ms" if duration >= 0.01 else f"{duration * 1000:.2g} ms"


def table(*columns):
    print()
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def versus(name, ours, theirs, target=""):
    row(name, ms(theirs), ms(ours), f"{theirs / ours:.1f}×", target and f"{target}×")
