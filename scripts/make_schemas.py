"""Regenerates docs/schemas/. A test fails when they are out of date."""

import json

from environment import ROOT
from packager.formats.schemas import DIALECT, schemas
from packager.reports.json import schema


def all_schemas() -> dict[str, object]:
    return schemas() | {"result.schema.json": DIALECT | schema()}


if __name__ == "__main__":
    for name, each in all_schemas().items():
        (ROOT / "docs" / "schemas" / name).write_text(json.dumps(each, indent=2) + "\n")
