"""What DJL can and cannot do with a release directory's index, `files.txt`."""

import re
from collections.abc import Iterable, Iterator, Sequence

from packager.findings import Finding
from packager.formats.release_directory import INDEX
from packager.recipes.recipe import Product
from packager.rules import Code


def index_findings(lines: Sequence[str], index: bytes | None, fix: str) -> Iterator[Finding]:
    """Checks that DJL reads a bundle's lines from the index as this tool does."""
    if index is None:
        yield Finding(Code.MISSING_FILE, INDEX, "does not exist, so DJL finds nothing", fix)
        return
    as_djl_reads_it = set(index.decode().replace("\r\n", "\n").split("\n"))
    if misread := next((line for line in lines if line not in as_djl_reads_it), None):
        message = f"has a BOM, a space or a lone CR at {misread}, so DJL misreads that line"
        yield Finding(Code.INDEX_FORMAT, INDEX, message, "Save it as plain UTF-8 with no spaces around lines.")


def download_notes(product: Product, version: str, file_names: Iterable[str]) -> Iterator[str]:
    """Says what DJL will not be able to download."""
    if product.clients and not re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+", version):
        yield f"DJL downloads versions of three numbers only. Give it {version} by `fetch` or in a jar."
    if product.clients and not product.layout.escapes_names:
        unsafe = (name for name in file_names if re.search("[+#% ]", name))
        yield from (f"DJL cannot download {name}: it does not escape names." for name in unsafe)
