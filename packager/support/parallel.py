"""Work on several threads that stops promptly on an error or Ctrl-C, and its progress bars."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

CORES = os.cpu_count() or 1
SMALL_FILE = 16 << 10
GRACE_SECONDS = 0.7  # how long a failed batch waits for its other threads to stop

T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[int], object]


class _Thread(threading.local):
    # One for each batch that this thread works for. A task can start a batch of its own.
    stop_signals: tuple[threading.Event, ...] = ()


_current = _Thread()


def stop_if_abandoned() -> None:
    """Raises in a thread whose batch has failed or has been interrupted."""
    if any(signal.is_set() for signal in _current.stop_signals):
        raise CancelledError


def run_all(work: Callable[[T], R], items: Iterable[T], workers: int = CORES) -> list[R]:
    """Returns the results, in the order of the items. The first error is raised here.

    The threads are daemons, unlike an executor's, so that one that waits for a stalled server can be left behind.
    """
    pending: SimpleQueue[tuple[int, T]] = SimpleQueue()
    for numbered in enumerate(items):
        pending.put(numbered)
    results: dict[int, R] = {}
    stop = threading.Event()
    stop_signals = (*_current.stop_signals, stop)
    endings: SimpleQueue[BaseException | None] = SimpleQueue()

    def work_through() -> None:
        _current.stop_signals = stop_signals
        try:
            for index, item in _taken_from(pending):
                stop_if_abandoned()
                results[index] = work(item)
        except BaseException as error:  # noqa: BLE001 - the caller's thread raises it
            endings.put(error)
        else:
            endings.put(None)

    threads = [threading.Thread(target=work_through, daemon=True) for _ in range(min(workers, pending.qsize()))]
    try:
        for thread in threads:
            thread.start()
        for _ in threads:
            if error := _next_ending(endings):
                raise error
    except BaseException:
        stop.set()
        _wait_briefly_for(threads)
        raise
    return [results[index] for index in sorted(results)]


def run_on_files(work: Callable[[T], R], items: Sequence[T], sizes: Iterable[int], workers: int = CORES) -> list[R]:
    """Does as `run_all`, with all small files on one thread. On several, they would mostly wait for Python's lock."""
    large, small = list[list[int]](), list[int]()
    for index, size in enumerate(sizes):
        if size < SMALL_FILE:
            small.append(index)
        else:
            large.append([index])
    results: dict[int, R] = {}

    def work_through(indexes: list[int]) -> None:
        for index in indexes:
            stop_if_abandoned()
            results[index] = work(items[index])

    run_all(work_through, [small, *large], workers)
    return [results[index] for index in range(len(items))]


def _wait_briefly_for(threads: list[threading.Thread]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    for thread in filter(threading.Thread.is_alive, threads):
        thread.join(max(0, deadline - time.monotonic()))


def _taken_from(queue: SimpleQueue[T]) -> Iterator[T]:
    with suppress(Empty):
        while True:
            yield queue.get_nowait()


def _next_ending(endings: SimpleQueue[BaseException | None]) -> BaseException | None:
    """Waits in short spells, because on Windows Ctrl-C does not end a wait with no time limit."""
    while True:
        with suppress(Empty):
            return endings.get(timeout=0.2)


def no_progress(_amount: int) -> None:
    pass


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Progress]:
    """Yields a byte counter on stderr, shown on a terminal only."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit="B", unit_scale=True, leave=False) as bar:
        yield bar.update
