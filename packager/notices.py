"""The licence notices that go into every bundle."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from packager.collect import Collection
from packager.relocate import Relocated
from packager.resources import render

NAME = "THIRD-PARTY-NOTICES.txt"


def licence_of(collection: Collection, file: Relocated) -> str:
    return collection.recipe.component(file.original.name).license or collection.packages[file.original].license


def notices(collection: Collection, files: Sequence[Relocated]) -> bytes:
    """Each file with its licence, and each text once: the recipe's, or else those in the file's package."""
    texts = defaultdict[str, list[str]](list)
    rows = []
    for file in sorted(files, key=lambda file: file.library.name):
        name, package = file.library.name, collection.packages[file.original]
        paths = [*map(Path, collection.recipe.component(file.original.name).texts)] or package.licence_files()
        for text in dict.fromkeys(path.read_text("utf-8-sig", errors="replace").strip() for path in paths):
            texts[text].append(name)
        rows.append((name, licence_of(collection, file), package.label, file.edits, bool(paths)))
    return render("notices.txt.j2", rows=rows, texts=texts).encode()
