"""No command loses a file of the user's, or changes what kind of file an output is."""

import json
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import libs
import packager
from apps import jar
from helpers import contents, disk_full_at, finish, killed_at, unavailable, with_mounts

CHECK = ["verify-load", "--static", "app.jar"]
ENDINGS = ["html", "json", "md", "sarif", "xml"]
KNOWN_LIBRARY = '[[libraries]]\nname = "{0}"\nfiles = ["libdemo.so"]\nload_from = ["{0}.path"]'
# Each command writes one file, and this text is in it.
WRITERS = {
    "report": ([*CHECK, "--report=out.md"], "out.md", b"Native code"),
    "slim": (["slim", "app.jar", "--system=debian-12", "--out=out.jar"], "out.jar", b"libdemo.so"),
    "workflow": (["workflow", "--out=out.yml"], "out.yml", b"jobs:"),
    "loader": (["loader", "--package=a", "--product=b", "--out=."], "a/NativeLoader.java", b"class NativeLoader"),
}
each_writer = pytest.mark.parametrize(("command", "out", "text"), WRITERS.values(), ids=WRITERS)


def status_for_a_full_disk(command):
    """For verify-load, 1 would say that native code fails."""
    return 3 if command[0] == "verify-load" else 1


@pytest.fixture(autouse=True)
def _application():
    jar()
    Path("a").mkdir()


def test_a_shell_pattern_after_report_does_not_replace_a_jar(run):
    jar("other.jar")
    before = contents(".")
    status, _, err = run("verify-load", "--static", "--report", "app.jar", "other.jar")
    assert (status, "does not have the ending of a report" in err, contents(".")) == (2, True, before)


@pytest.mark.parametrize("name", ["pom.xml", "README.md", "package.json", "index.html"])
def test_a_report_does_not_replace_another_kind_of_file(run, name):
    Path(name).write_text("mine")
    status, _, err = run(*CHECK, "--report", name)
    assert (status, "is not a report" in err, Path(name).read_text()) == (2, True, "mine")


def test_a_report_does_not_replace_an_input_under_another_name(run):
    Path("project.classpath.json").write_text(json.dumps({"class_path": [{"path": "app.jar"}]}))
    Path("link.json").symlink_to("project.classpath.json")
    status, _, err = run("verify-load", "--static", "project.classpath.json", "--report=link.json")
    assert (status, "is an input" in err, "class_path" in Path("link.json").read_text()) == (2, True, True)


@each_writer
def test_a_file_of_the_users_is_not_replaced(run, command, out, text):
    Path(out).write_text("mine")
    assert (run(*command).status, Path(out).read_text()) == (2, "mine")


@each_writer
def test_links_modes_and_owners_survive(run, command, out, text):
    real = Path("elsewhere")
    real.touch()
    real.chmod(0o640)
    owner = 54321 if os.geteuid() == 0 else os.geteuid()
    os.chown(real, owner, -1)
    Path(out).symlink_to(real.absolute())
    assert run(*command).status == 0
    assert (Path(out).is_symlink(), text in real.read_bytes()) == (True, True)
    assert (stat.S_IMODE(real.stat().st_mode), real.stat().st_uid) == (0o640, owner)
    os.link(real, "hard-link")
    assert (run(*command).status, real.samefile("hard-link"), text in real.read_bytes()) == (0, True, True)


@each_writer
def test_a_pipe_and_a_device_survive(run, command, out, text):
    os.mkfifo(out)
    with subprocess.Popen(["cat", out], stdout=subprocess.PIPE) as reader:
        assert run(*command).status == 0
        assert (text in reader.communicate(timeout=30)[0], Path(out).is_fifo()) == (True, True)
    Path(out).unlink()
    Path(out).symlink_to("/dev/full")
    status, _, err = run(*command)
    assert status == status_for_a_full_disk(command)
    assert ("No space left" in err, Path("/dev/full").is_char_device()) == (True, True)


@pytest.mark.slow
@each_writer
def test_a_mounted_file_survives(command, out, text):
    Path(out).touch()
    Path("mounted").touch()
    subprocess.run(
        [*with_mounts(f"mount --bind mounted {out}"), sys.executable, "-m", "packager", *command], check=True
    )
    assert text in Path("mounted").read_bytes()


@pytest.mark.slow
@each_writer
def test_a_full_disk_gets_a_sentence(spawn, command, out, text):
    status, err = finish(spawn(*command, prelude=disk_full_at(50)))
    assert (status, "Make room" in err, sorted(contents("."))) == (status_for_a_full_disk(command), True, ["app.jar"])


@pytest.mark.slow
@each_writer
def test_runs_at_once_leave_a_whole_file(run, spawn, command, out, text):
    assert [finish(each)[0] for each in [spawn(*command) for _ in range(3)]] == [0, 0, 0]
    together = contents(".")
    assert (run(*command).status, contents(".")) == (0, together)


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("mistake", [["--system=no-such-system"], ["--config=gone.toml"], ["--no-such-option"]])
def test_a_run_that_stops_early_leaves_no_earlier_pass(run, ending, mistake):
    command = [*CHECK, f"--report=report.{ending}"]
    assert (run(*command).status, run(*command).status) == (0, 0)
    try:
        status = run(*command, *mistake).status
    except SystemExit as stop:
        status = stop.code
    assert (status, Path(f"report.{ending}").read_bytes()) == (2, b"")


@pytest.mark.slow
def test_a_killed_run_leaves_no_earlier_pass(run, spawn):
    assert run(*CHECK, "--report=report.md").status == 0
    assert finish(spawn(*CHECK, "--report=report.md", prelude=killed_at(6)))[0] == -9
    assert Path("report.md").read_bytes() == b""


def extract_as(name, *targets):
    Path("known.toml").write_text(KNOWN_LIBRARY.format(name))
    Path("packager.toml").write_text('[verify]\nlibraries = ["known.toml"]')
    return packager.extract(targets or ["app.jar"], system="debian-12", out="natives")


def test_extract_removes_only_its_own_files():
    assert extract_as("old").files == ("old/libdemo.so",)
    for name in ("natives/mine.txt", "natives/old/mine.so"):
        Path(name).write_text("mine")
    extract_as("new")
    files = {"mine.txt", "old/mine.so", "new/libdemo.so", "env", "THIRD-PARTY-NOTICES.txt", ".packager-files"}
    assert set(contents("natives")) == files
    Path("natives/env").write_text("MINE=1\n")
    with pytest.raises(packager.UsageError, match="has been changed since"):
        extract_as("new")
    assert Path("natives/env").read_text() == "MINE=1\n"


def test_extract_does_not_write_over_its_input():
    extract_as("a")
    shutil.copy("app.jar", "natives")
    before = contents("natives")
    with pytest.raises(packager.UsageError, match="overlaps the input"):
        extract_as("b", "natives/app.jar")
    assert contents("natives") == before


@pytest.mark.slow
def test_an_output_folder_may_be_a_mount_point():
    if os.geteuid() != 0:
        unavailable("only root can mount a folder")
    extract_as("a")
    for folder in ("volume", "out"):
        Path(folder).mkdir()
    command = [sys.executable, "-m", "packager", "extract", "app.jar", "--system=debian-12", "--out=out"]
    subprocess.run([*with_mounts("mount --bind volume out"), *command], check=True)
    assert contents("volume") == contents("natives")


def test_bundling_again_keeps_the_users_files():
    dist = libs.demo_dist("dist")
    mine = [dist / "notes.txt", dist / "demo-1.0.0/cpu/linux/manifest.json.asc"]
    for path in mine:
        path.write_text("mine")
    before = contents(dist)
    libs.demo_dist("dist", salt=1)
    assert (contents(dist) != before, [path.read_text() for path in mine]) == (True, ["mine", "mine"])
