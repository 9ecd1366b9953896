"""Timing several ways to do one job, taking turns."""

import functools
import gc
import statistics
import time


def take_turns(sides, rounds, tidy=lambda: None):
    """The median seconds of each function in `sides`, after one turn to warm up.

    A result is kept until the clock has stopped, so that no side pays for freeing it.
    """
    times = {name: [] for name in sides}
    for _ in range(rounds + 1):
        for name, work in sides.items():
            gc.collect()
            start = time.perf_counter()
            result = work()
            times[name].append(time.perf_counter() - start)
            del result
            tidy()
    return {name: statistics.median(found[1:]) for name, found in times.items()}


def emptying(folder):
    return lambda: [path.unlink() for path in folder.iterdir()]


def on_file(path, sides):
    """The sides, each given the file to start from."""
    return {name: functools.partial(work, path) for name, work in sides.items()}
