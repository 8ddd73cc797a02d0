"""Bundles and then verifies every pin, and prints the table in docs/reference/platforms.md.

It downloads about 12 GB. Arguments such as `pytorch`, `linux-cpu` or `linux-cu102+cuda` pick rows.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import packager
from packager.recipes.products import builtin_recipe, product_ids
from packager.reports.text import summary


def pins() -> Iterator[tuple[str, str, str, bool]]:
    """The product, the platform, the version, and whether to ship CUDA."""
    for product in product_ids():
        for platform, versions in packager.list_platforms(product).items():
            pins_cuda = any("cudnn" in name for name in builtin_recipe(platform, product).sources)
            for version in versions:
                yield product, platform, version, False
                if pins_cuda:
                    yield product, platform, version, True


def row(product: str, platform: str, version: str, with_cuda: bool, out: Path) -> str:
    result = packager.make_bundles(
        [platform], product=product, version=version, with_cuda=with_cuda, static=True, out=out
    )
    result = packager.verify_load([out]) if result.ok else result
    if not result.ok:
        sys.exit(summary(result))
    (target_result,) = result.bundles
    shown = (minimum for minimum in target_result.oldest_os if not minimum.name.endswith(("gcc", "ABI", "zlib")))
    minimums = ", ".join(f"{minimum.name.split()[-1]} {minimum.version}" for minimum in shown)
    size = sum(file.size for file in target_result.files)
    options = f"`{platform} --with-cuda`" if with_cuda else f"`{platform}`"
    warnings = ", ".join(sorted({f"`{finding.code}`" for finding in target_result.findings}))
    cells = [
        product,
        options,
        version,
        target_result.level,
        target_result.runner or "",
        minimums,
        f"{size / 1e6:,.0f}",
        warnings,
    ]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print("| Product | Platform | Version | Level | Runner | Oldest OS | MB | Warnings |")
    print("|---|---|---|---|---|---|--:|---|")
    for product_id, name, pinned, cuda in pins():
        if not sys.argv[1:] or product_id in sys.argv or (f"{name}+cuda" if cuda else name) in sys.argv:
            with tempfile.TemporaryDirectory() as folder:
                print(row(product_id, name, pinned, cuda, Path(folder)), flush=True)
