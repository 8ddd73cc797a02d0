"""The licence notices that go into every bundle."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from packager.bundle.shipped import Shipped
from packager.files.resources import render


def notices(files: Sequence[Shipped]) -> bytes:
    """Returns each file with its licence, origin and changes, and then each licence text once."""

    @cache
    def text_of(path: Path) -> str:
        return path.read_text("utf-8-sig", errors="replace").strip()

    by_name = sorted(files, key=lambda file: file.name)
    names_by_text = defaultdict[str, list[str]](list)
    for file in by_name:
        for text in dict.fromkeys(map(text_of, file.origin.texts)):
            names_by_text[text].append(file.name)
    return render("notices.txt.j2", files=by_name, texts=names_by_text).encode()
