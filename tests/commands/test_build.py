"""`build`, on a small CMake project with Paddle's options; and `workflow`."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import yaml

import libs
import packager
from helpers import need, output_of
from pinned import pinned_program

ROOT = Path(__file__).parents[2]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for program in ("cmake", "make", "c++", "patchelf"):
        need(program)
    monkeypatch.delenv("PYTHON_ABI", raising=False)
    return shutil.copytree(ROOT / "tests/cmake_project", tmp_path / "my Paddle 源码")


@pytest.fixture
def fake(tmp_path, monkeypatch):
    """Puts a shell script on PATH in a program's place."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")

    def write(name, script):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    return write


def test_a_build_is_bundled(checkout, run):
    status, out, err = run("build", "--source", checkout, "--platform", "linux-cpu", "--version", "3.9.0")
    assert (status, "level: loaded (native)" in out) == (0, True), err
    assert "libmklml_intel.so.gz" in Path("dist/paddlepaddle-3.9.0/files.txt").read_text()
    assert (checkout / "build-linux-cpu/paddle_inference_install_dir/paddle/lib/libpaddle_inference.so").exists()


def test_a_failed_build_names_its_script(checkout, run):
    status, _, err = run("build", "--source", checkout, "--platform", "linux-cpu", "-D", "WITH_MKL=OFF")
    assert (status, "packager-build.sh" in err, Path("dist").exists()) == (1, True, False)


def test_a_dry_run_prints_a_script_in_which_text_stays_text(checkout, run):
    odd = "X=a'; touch pwned; '%PATH%"
    script = run("build", "--source", checkout, "--platform", "osx-arm64", "--dry-run", "-D", odd).out
    assert {"-DWITH_ARM=ON", "-DWITH_AVX=OFF", f"-D{odd}", str(checkout), "inference_lib_dist"} <= set(
        shlex.split(script, True)
    )
    script = run("build", "--source", checkout, "--platform", "win-cu118", "--dry-run", "-D", odd).out
    assert '"-DWITH_GPU=ON"' in script
    assert "'%%PATH%%\"" in script
    assert not list(checkout.glob("build-*"))


def test_the_preflight_reports_everything_at_once(checkout, fake, spawn):
    fake("cmake", "echo cmake version 3.10.2")
    fake("patchelf", "exit 127")
    fake("python3", "echo Python 3.6.9")
    fake("nvcc", "echo Cuda compilation tools, release 11.2, V11.2.152")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))"
    _, err = spawn(
        "build", "--source", checkout, "--platform=linux-cu118", "-DWITH_NCCL=ON", prelude=limit
    ).communicate()
    problems = [
        "CMake is 3.10.2",
        "patchelf was not",
        "Python is 3.6",
        "limit is 1024",
        "CUDA is 11.2",
        "cuDNN was not",
        "NCCL was not",
    ]
    assert [problem for problem in problems if problem not in err] == []


def test_docker_is_asked_about_the_image(checkout, fake, run, monkeypatch):
    """The engine is a script here, so this covers the commands and not Docker itself."""
    fake("docker", """echo "$@" >> calls; while [ "$1" != an/image ]; do shift; done; shift
        [ "$1" = ls ] && echo cp38-cp38 || exec "$@" """)  # fmt: skip
    command = ("build", "--source", checkout, "--platform=linux-cpu", "--docker=an/image")
    assert "PYTHON_ABI is not set. Set it to one of: cp38-cp38" in run(*command).err
    assert f"--volume={checkout}:/paddle" in Path("calls").read_text()
    monkeypatch.setenv("PYTHON_ABI", "cp38-cp38")
    script = run(*command, "--dry-run").out
    assert "cmake -S /paddle -B /build" in script
    assert "-DPYTHON_EXECUTABLE=/opt/python/cp38-cp38/bin/python" in script


def test_each_job_runs_on_its_own_os():
    text = packager.generate_workflow(dest='s3://b/x": $(y)\n#', install="git+https://example.invalid/p.git")
    (job,) = yaml.safe_load(text)["jobs"].values()
    runners = {row["platform"]: row["runner"] for row in job["strategy"]["matrix"]["include"]}
    assert runners == {
        "linux-cpu": "ubuntu-24.04", "linux-aarch64-cpu": "ubuntu-24.04-arm", "win-cpu": "windows-2022",
        "osx-cpu": "macos-15-intel", "osx-aarch64-cpu": "macos-15",
    }  # fmt: skip
    assert job["steps"][-1]["env"]["DEST"] == 's3://b/x": $(y)\n#'
    with pytest.raises(packager.UsageError):
        packager.generate_workflow(dest="${{ secrets.X }}")


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--oidc"], ["--with-cuda", "--version=2.6.2", "--dest=s3://b/p"]])
def test_workflows_pass_actionlint(run, options):
    assert run("workflow", "--out=release.yml", *options).status == 0
    assert output_of(pinned_program("actionlint"), "release.yml", *ROOT.glob(".github/workflows/*")) == ""


def test_workflows_use_no_node_20_action():
    first_on_node_24 = {"checkout": 5, "setup-python": 6, "setup-java": 5, "upload-artifact": 6, "download-artifact": 7}
    text = packager.generate_workflow() + (ROOT / ".github/workflows/test.yml").read_text()
    used = re.findall(r"uses: actions/([\w-]+)@v(\d+)", text)
    assert {name for name, _ in used} == first_on_node_24.keys()
    assert [(name, major) for name, major in used if int(major) < first_on_node_24[name]] == []


def test_the_workflow_puts_the_comparison_with_the_last_release_in_its_summary():
    libs.build("linux", "in/libt.so", ["f", "gone"])
    packager.make_bundles(recipe=libs.recipe("linux-cpu", "libt.so"), static=True, out="earlier")
    libs.build("linux", "in/libt.so", ["f"])
    recipe = libs.recipe("linux-cpu", "libt.so", version="2.0.0")
    packager.make_bundles(recipe=recipe, static=True)
    *_, step, _ = yaml.safe_load(packager.generate_workflow(recipe=recipe, dest="bucket"))["jobs"]["release"]["steps"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | step["env"] | {"PATH": path, "PLATFORM": "linux-cpu", "GITHUB_STEP_SUMMARY": "summary"}
    for _ in ("before the first release", "after it"):
        output_of("bash", "-eo", "pipefail", "-c", step["run"], env=variables)
        packager.publish_dist("bucket", dist="earlier")
    assert "      exports removed from libt.so: gone\n" in Path("summary").read_text()


def test_oidc_takes_the_place_of_stored_keys():
    text = packager.generate_workflow(oidc=True)
    workflow = yaml.safe_load(text)
    assert workflow["permissions"] == {"contents": "read", "id-token": "write"}
    assert workflow["jobs"]["release"]["steps"][-3]["with"]["role-to-assume"] == "${{ vars.AWS_ROLE_ARN }}"
    assert ("secrets." in text, "id-token" in packager.generate_workflow()) == (False, False)
