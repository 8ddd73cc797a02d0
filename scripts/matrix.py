"""Bundles and then verifies every pin, and prints the table in docs/platforms.md.

It downloads about 11 GB. Arguments such as `linux-cpu` or `linux-cu102+cuda` pick rows.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import packager
from packager.config.products import builtin_recipe
from packager.verify.output.summary import summary


def pins() -> Iterator[tuple[str, str, bool]]:
    for platform, versions in packager.list_platforms().items():
        recipe = builtin_recipe(platform)
        has_cuda = any("cudnn" in name for name in recipe.sources)
        yield from ((platform, version, cuda) for version in versions for cuda in (False, True)[: 1 + has_cuda])


def row(platform: str, version: str, with_cuda: bool, out: Path) -> str:
    result = packager.make_bundles([platform], version=version, with_cuda=with_cuda, static=True, out=out)
    result = packager.verify_load([out]) if result.ok else result
    if not result.ok:
        sys.exit(summary(result))
    (verdict,) = result.bundles
    shown = (floor for floor in verdict.oldest_os if not floor.name.endswith(("gcc", "ABI", "zlib")))
    floors = ", ".join(f"{floor.name.split()[-1]} {floor.version}" for floor in shown)
    size = sum(file.size for file in verdict.files)
    cells = [f"`{platform}{' --with-cuda' * with_cuda}`", version, verdict.level, verdict.runner or "", floors]
    return f"| {' | '.join([*cells, f'{size / 1e6:,.0f}'])} |"


if __name__ == "__main__":
    print("| Platform | Paddle | Level | Runner | Oldest OS | MB |\n|---|---|---|---|---|--:|")
    for name, pinned, cuda in pins():
        if not sys.argv[1:] or name + "+cuda" * cuda in sys.argv:
            with tempfile.TemporaryDirectory() as folder:
                print(row(name, pinned, cuda, Path(folder)), flush=True)
