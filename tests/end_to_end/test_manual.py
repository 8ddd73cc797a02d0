"""The manual says what the tool does: its commands run and print what it shows, and its links lead somewhere."""

import json
import os
import re
import shlex
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

import make_findings
import manual
from builds import plugin_repository
from example_projects import EXAMPLES, shell_environment
from helpers import need
from jvms import jdk
from packager.cli.arguments import parse
from packager.files import disk
from pinned import PINS, pinned_file

WITH_EXAMPLES = [page for page in manual.PAGES if manual.examples(page)]
# Output that shows one of these comes with the exit code 1.
FAILURE = re.compile(r"FAILED|^ *error |^Regressions:", re.MULTILINE)


def page_name(page):
    return page.name


@pytest.fixture
def stand_ins(minio, monkeypatch):
    """An empty bucket, and its public URL, by the names that the manual has for them."""
    bucket = f"manual-{uuid.uuid4().hex}"
    anyone_reads = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": "s3:GetObject",
        "Resource": f"arn:aws:s3:::{bucket}/*",
    }
    minio.client().create_bucket(Bucket=bucket)
    policy = {"Version": "2012-10-17", "Statement": [anyone_reads]}
    minio.client().put_bucket_policy(Bucket=bucket, Policy=json.dumps(policy))
    for name, value in minio.settings().items():
        monkeypatch.setenv(name, value)
    return {"s3://my-bucket": f"s3://{bucket}", "https://cdn.example.org": f"{minio.url}/{bucket}"}


def copy_jars_named_in(text):
    for name, pin in PINS.items():
        file_name = "-".join(pin.maven.split(":")[1:]) + ".jar" if pin.maven else None
        if file_name and file_name in text:
            shutil.copyfile(pinned_file(name), file_name)


def copy_examples():
    shutil.copytree(EXAMPLES, "examples", ignore=shutil.ignore_patterns("build", "dist", "target"))


def run_in_shell(command, stand_ins):
    for name, stand_in in stand_ins.items():
        command = command.replace(name, stand_in)
    environment = shell_environment() | {"XDG_CACHE_HOME": str(Path("user-cache").absolute())}
    done = subprocess.run(["bash", "-c", command], env=environment, capture_output=True, text=True, check=False)
    for name, stand_in in stand_ins.items():
        done.stdout = done.stdout.replace(stand_in, name)
    return done


@pytest.mark.real
@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=page_name)
def test_commands_print_what_the_page_shows(page, stand_ins, monkeypatch):
    need("wine")
    commands = "\n".join(example.command for example in manual.examples(page))
    copy_jars_named_in(commands)
    if "examples/" in commands:
        copy_examples()
    if "scripts/build_plugins.py --out build/plugins" in page.read_text() and "mvn " in commands:
        shutil.copytree(plugin_repository(), "build/plugins")
    if "Java 22 or later" in page.read_text():
        monkeypatch.setenv("PATH", str(jdk(25) / "bin"), prepend=os.pathsep)
    for name, text in manual.files(page).items():
        disk.write_file(Path(name), text.encode())
    for example in manual.examples(page):
        if example.command.startswith("cd "):
            monkeypatch.chdir(example.command.removeprefix("cd "))
            continue
        done = run_in_shell(example.command, stand_ins)
        transcript = f"$ {example.command}\n{done.stdout}{done.stderr}"
        assert example.agrees_with(done.stdout), transcript
        assert done.returncode == (1 if FAILURE.search(example.output) else 0), transcript


def test_output_that_differs_is_noticed():
    example = manual.Example("", "a: ok, ... MB\n...\nend\n")
    assert example.agrees_with("a: ok, 3 MB\nmore\nend\n")
    assert not example.agrees_with("a: FAILED, 3 MB\nend\n")
    assert not example.agrees_with("a: ok, 3 MB\nend\nmore\n")


def test_commands_that_are_not_run_have_valid_arguments():
    scripts = (text for page in manual.PAGES for language, text in manual.blocks(page) if language == "sh")
    commands = [line for script in scripts for line in script.splitlines() if line.startswith("packager ")]
    assert commands
    for command in commands:
        _, name, *arguments = shlex.split(command, comments=True)
        command_module, options = parse([name, *arguments])
        assert options.keys() <= command_module.Arguments.__dataclass_fields__.keys()


@pytest.mark.parametrize("page", manual.PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in manual.anchors(target), f"{path}#{anchor}"


def test_the_page_of_findings_is_current():
    assert make_findings.PAGE.read_text() == make_findings.current_page()
