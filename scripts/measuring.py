"""Times shell commands for the benchmark, and prints the results as rows of a table."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ROUNDS = 5
HEADER = "| Job | packager | Baseline | Its figure | Ratio |\n|---|---|---|---|---|"


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    cpu_seconds: float


class Row(NamedTuple):
    job: str
    ours: float
    peer: str
    theirs: float
    most: float | None
    unit: str = "s"

    @property
    def missed(self) -> bool:
        return self.most is not None and self.ours > self.most * self.theirs

    def __str__(self) -> str:
        ours, theirs = (
            f"{value:,.{2 if self.unit.startswith('s') else 1}f} {self.unit}" for value in (self.ours, self.theirs)
        )
        return f"| {self.job} | {ours} | {self.peer} | {theirs} | {self.ours / self.theirs:.3f}x |"


def measure(command: str, before: str = "true", rounds: int = ROUNDS) -> Cost:
    """The median times and the highest memory use of a shell command."""
    times, cpu_times, memory = [], [], 0.0
    for _ in range(rounds):
        subprocess.run(["sh", "-c", f"{before}; sync"], check=True)
        start = time.perf_counter()
        done = subprocess.run(
            ["time", "-f%M %U %S", "-ousage", "sh", "-ec", command], capture_output=True, text=True, check=False
        )
        times.append(time.perf_counter() - start)
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
        kibibytes, in_user_code, in_the_kernel = map(float, Path("usage").read_text().split())
        memory = max(memory, kibibytes * 1024 / 1e6)
        cpu_times.append(in_user_code + in_the_kernel)
    return Cost(statistics.median(times), memory, statistics.median(cpu_times))


def run(command: str) -> None:
    measure(command, rounds=1)


def in_turn(ours: str, theirs: str, before: str = "true", rounds: int = ROUNDS) -> tuple[float, float]:
    """The median times of two commands. They take turns, so that a slow spell of the machine falls on both."""
    pairs = [(measure(ours, before, 1).seconds, measure(theirs, before, 1).seconds) for _ in range(rounds)]
    return statistics.median(first for first, _ in pairs), statistics.median(second for _, second in pairs)


@contextmanager
def serving(folder: str) -> Iterator[str]:
    """Yields its URL, on loopback."""
    command = [sys.executable, "-u", "-m", "http.server", "--bind=127.0.0.1", f"--directory={folder}", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout
            yield f"http://127.0.0.1:{server.stdout.readline().split()[5]}"
        finally:
            server.kill()


def curl_and_gunzip(tree_url: str) -> str:
    """Downloads a tree into ./got, file by file."""
    loop = f"for f in $(curl -fs {tree_url}/files.txt); do curl -fs {tree_url}/$f | gunzip > got/${{f##*/}}; done"
    return f"mkdir got; {loop}"
