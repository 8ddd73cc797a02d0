"""Results as JSON. `docs/schemas/result.schema.json` describes it."""

import json
from typing import Any, Literal

import msgspec
from msgspec import Struct, structs

from packager.errors import INCOMPLETE, PackagerError
from packager.verify.results import Outcome, Result, Suggestion, TargetResult


class _ResultInJson(TargetResult, frozen=True, kw_only=True):
    """`ok` is true only if `outcome` is `passed`."""

    is_ok: bool = msgspec.field(name="ok")
    own_outcome: Outcome = msgspec.field(name="outcome")


class Failure(Struct, frozen=True):
    """What stopped the command."""

    file: str
    cause: str
    fix: str


class Document(Struct, frozen=True, kw_only=True):
    """Keys may be added within one `format`."""

    format: Literal[1]
    ok: bool
    bundles: tuple[_ResultInJson, ...]
    nothing_to_load: tuple[str, ...]
    suggestions: tuple[Suggestion, ...]
    product_file: str | None
    outcome: Outcome
    error: Failure | None


def json_text(overall: Result, error: PackagerError | None = None) -> str:
    document = Document(
        format=1,
        ok=overall.ok,
        bundles=tuple(
            _ResultInJson(**structs.asdict(each), is_ok=each.ok, own_outcome=each.outcome) for each in overall.bundles
        ),
        nothing_to_load=overall.nothing_to_load,
        suggestions=overall.suggestions,
        product_file=overall.product_file,
        outcome="incomplete" if error and error.exit_code == INCOMPLETE else overall.outcome,
        error=Failure(error.file, error.cause, error.fix) if error else None,
    )
    return json.dumps(msgspec.to_builtins(document), indent=2)


def schema() -> dict[str, Any]:
    return dict(msgspec.json.decode(msgspec.json.encode(msgspec.json.schema(Document))))
