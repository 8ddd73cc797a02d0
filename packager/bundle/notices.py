"""The licence notices that go into every bundle."""

from collections import defaultdict
from collections.abc import Sequence

from packager.bundle.relocate import Relocated
from packager.files.resources import render


def notices(files: Sequence[Relocated]) -> bytes:
    """Returns each file with its licence, origin and changes, and then each licence text once."""
    by_name = sorted(files, key=lambda file: file.library.name)
    names_by_text = defaultdict[str, list[str]](list)
    for file in by_name:
        texts = (path.read_text("utf-8-sig", errors="replace").strip() for path in file.origin.texts)
        for text in dict.fromkeys(texts):
            names_by_text[text].append(file.library.name)
    return render("notices.txt.j2", files=by_name, texts=names_by_text).encode()
