"""Time and peak memory, each measured in a fresh process."""

import multiprocessing
import os
import resource
import subprocess
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def peak_gb():
    """Of this process, the interpreter and the input included."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def apart(function, *arguments):
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, warnings.simplefilter, ("ignore",)) as pool:
        return pool.submit(function, *arguments).result()


def command(*words):
    """The seconds and the peak GB of a run of the command line, start-up included."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    line = [sys.executable, "-m", "dodensity", *map(str, words)]
    process = subprocess.Popen(line, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{line} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9
