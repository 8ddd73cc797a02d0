"""The data files and templates that ship with the tool, and the reading of users' text files."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from packager.errors import DamagedError

_HERE = Path(__file__).parent
_ROOT = _HERE if (_HERE / "platforms").is_dir() else _HERE.parent  # a wheel, or a checkout
PLATFORMS = _ROOT / "platforms"
TEMPLATES = _ROOT / "templates"
MAX_TEXT = 4 << 20

T = TypeVar("T")


def decode(data: bytes, label: object) -> str:
    if len(data) > MAX_TEXT:
        raise DamagedError(f"{label} is above the limit of {MAX_TEXT >> 20} MiB. Check that it is the right file.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise DamagedError(f"{label} is not UTF-8 text (see byte {error.start}). Save it as UTF-8.") from None


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        return decode(file.read(MAX_TEXT + 1), path)


def load_data(name: str, shape: type[T]) -> T:
    return msgspec.convert(tomllib.loads(read_text(PLATFORMS / name)), shape)


def render(template: str, filters: dict[str, Any] | None = None, **values: object) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=jinja2.select_autoescape(["html.j2", "xml.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(filters or {})
    return environment.get_template(template).render(values)
