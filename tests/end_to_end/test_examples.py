"""The projects in examples/, built and run as their manual pages say."""

from pathlib import Path

import pytest

import packager
from example_projects import EXAMPLES
from helpers import need, output_of
from pinned import pinned_program

COMPILING_THE_CLASSES = (
    "packager loader --package com.acme --product squash --out target/generated"
    " && javac -d target/classes target/generated/com/acme/*.java src/main/java/com/acme/*.java"
)

pytestmark = [pytest.mark.real, pytest.mark.usefixtures("quick_compression")]


def test_onnx_runtimes_own_api_runs_a_model():
    need("wine")
    result = packager.make_bundles(recipe=EXAMPLES / "onnxruntime/packager.toml", all_platforms=True)
    assert result.ok
    assert [each.level for each in result.bundles] == ["ran", "ran", "static"]


def test_the_workflow_of_squash_is_the_generated_one(monkeypatch):
    monkeypatch.chdir(EXAMPLES / "squash")
    path, install = Path(".github/workflows/release.yml"), "git+https://example.org/packager.git"
    assert path.read_text() == packager.generate_workflow(
        recipe="packager.toml", build=COMPILING_THE_CLASSES, jar=True, install=install
    )
    output_of(pinned_program("actionlint"), path)
