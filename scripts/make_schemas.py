"""Regenerates docs/schemas/. A test fails when they are out of date."""

import json

from environment import ROOT
from packager.formats.schemas import schemas

if __name__ == "__main__":
    for name, schema in schemas().items():
        (ROOT / "docs" / "schemas" / name).write_text(json.dumps(schema, indent=2) + "\n")
