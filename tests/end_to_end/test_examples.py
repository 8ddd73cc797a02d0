"""The projects in examples/, built and run as their manual pages say."""

import shutil
from pathlib import Path

import pytest

import packager
from example_projects import EXAMPLES, shell_environment, zstd_for_squash
from helpers import need, output_of
from jvms import jvm
from pinned import pinned_program

pytestmark = [pytest.mark.real, pytest.mark.usefixtures("quick_compression")]


def test_onnx_runtimes_own_api_runs_a_model():
    need("wine")
    result = packager.make_bundles(recipe=EXAMPLES / "onnxruntime/packager.toml", all_platforms=True)
    assert result.ok
    assert [each.level for each in result.bundles] == ["ran", "ran", "static"]


def test_squash_is_built_for_linux_and_windows_and_runs_from_the_one_jar(run):
    need("x86_64-w64-mingw32-gcc")
    shutil.copytree(EXAMPLES / "squash", ".", dirs_exist_ok=True)
    for platform in ("linux-cpu", "win-cpu"):
        settings = {"PLATFORM": platform, "ZSTD": str(zstd_for_squash(platform))}
        output_of("./build.sh", env=shell_environment() | settings)
    status, out, _ = run("bundle", "--recipe=packager.toml", "--all", "--jar")
    assert (status, out.count("level: ran"), "warning" in out) == (0, 2, False), out
    class_path = ["target/classes", "dist/maven/com/acme/squash-native-cpu/1.0.0/squash-native-cpu-1.0.0.jar"]
    for os_name, title in (("linux", "Linux"), ("win", "Windows")):
        with jvm(os_name) as java:
            status, output = java("com.acme.Smoke", class_path=class_path, options=["-Dcom.acme.cache=natives"])
        assert (status, f"on {title}" in output) == (0, True), output


def test_the_workflow_of_squash_is_the_generated_one(monkeypatch):
    monkeypatch.chdir(EXAMPLES / "squash")
    path, install = Path(".github/workflows/release.yml"), "git+https://example.org/packager.git"
    assert path.read_text() == packager.generate_workflow(
        recipe="packager.toml", build="./build.sh", jar=True, install=install
    )
    output_of(pinned_program("actionlint"), path)
