"""Work on several threads that stops promptly on an error or Ctrl-C, and its progress bars."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import TypeVar

CORES = os.cpu_count() or 1

T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[int], object]

_worker = threading.local()


def checkpoint() -> Callable[[], None]:
    """A function, for use on any thread, that raises once the caller's batch has been abandoned."""
    stop = getattr(_worker, "stop", None)

    def check() -> None:
        if stop and stop.is_set():
            raise CancelledError

    return check


def run_all(work: Callable[[T], R], items: Iterable[T], workers: int = CORES) -> list[R]:
    stop = threading.Event()
    with ThreadPoolExecutor(workers, initializer=lambda: setattr(_worker, "stop", stop)) as pool:
        try:
            futures = [pool.submit(work, item) for item in items]
            for future in as_completed(futures):
                future.result()
        except BaseException:
            stop.set()
            pool.shutdown(cancel_futures=True)
            raise
    return [future.result() for future in futures]


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Progress]:
    """A byte counter on stderr, shown on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit="B", unit_scale=True, leave=False) as bar:
        yield bar.update
