"""The data files and templates that ship with the tool, and the reading of users' text files."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from msgspec import Struct

from packager.errors import DamagedError

if TYPE_CHECKING:
    import jinja2

PACKAGE = Path(__file__).parents[1]
_ROOT = PACKAGE if (PACKAGE / "platforms").is_dir() else PACKAGE.parent  # a wheel, or a checkout
PLATFORMS = _ROOT / "platforms"
TEMPLATES = _ROOT / "templates"
MAX_TEXT = 32 << 20  # the manifest of the largest whole package must fit
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|!--|\?xml|html|head|body|meta|script|title|h1)", re.IGNORECASE)

T = TypeVar("T")


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of a TOML file. A key that it does not declare is a mistake."""


def is_web_page(start: bytes) -> bool:
    """Proxies, log-in pages and single-page sites answer "200 OK" with a page of their own, whatever was asked for."""
    return bool(_WEB_PAGE.match(start))


def refuse_web_page(start: bytes, label: object) -> None:
    if is_web_page(start):
        raise DamagedError(
            "is an HTML page, not the file", "Check the address, and any proxy or log-in before it.", file=label
        )


def decode(data: bytes, label: object) -> str:
    refuse_web_page(data, label)
    if len(data) > MAX_TEXT:
        raise DamagedError(
            f"is above the limit of {MAX_TEXT >> 20} MiB", "Check that it is the right file.", file=label
        )
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise DamagedError(f"is not UTF-8 text (see byte {error.start})", "Save it as UTF-8.", file=label) from None


def read_small_file(path: Path) -> bytes:
    """A large one is cut off just past the limit that `decode` enforces."""
    with path.open("rb") as file:
        return file.read(MAX_TEXT + 1)


def read_text(path: Path) -> str:
    return decode(read_small_file(path), path)


def load_data(name: str, shape: type[T]) -> T:
    return msgspec.convert(tomllib.loads(read_text(PLATFORMS / name)), shape)


def _environment(filters: dict[str, Any]) -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=jinja2.select_autoescape(["html.j2", "xml.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(filters)
    return environment


@cache
def template(name: str) -> "jinja2.Template":
    """Returns a template that is compiled once, for many uses."""
    return _environment({}).get_template(name)


def render(name: str, /, filters: dict[str, Any] | None = None, **values: object) -> str:
    return (_environment(filters).get_template(name) if filters else template(name)).render(values)
