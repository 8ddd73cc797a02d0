"""Arguments of the Python API that may be given once or several times."""

from collections.abc import Iterable
from pathlib import Path


def one_or_many(value: str | Path | Iterable[str | Path] | None) -> list[str]:
    if value is None or value == "":
        return []
    if isinstance(value, str | Path):
        return [str(value)]
    return [str(each) for each in value]
