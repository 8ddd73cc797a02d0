"""Advice works, and suits its reader."""

import json
import subprocess
from pathlib import Path

import pytest

import libs
from apps import ADD, LINUX, checked, classes, findings_of, found, jar, library, with_gcc
from packager.systems.distributions import find_distribution
from pinned import pinned_file

NEEDS_GLIBC = {"ld-linux-x86-64.so.2": []}


def test_a_package_that_leaves_the_error_is_not_advised():
    lacking_more = library(needs={"libstdc++.so.6": [], "libc.so.6": ["backtrace@GLIBC_2.2.5"]})
    findings = findings_of(checked(jar(files={LINUX: lacking_more}), system="alpine"))
    assert ([each.install for each in findings], "would not be enough" in findings[0].fix) == ([None, None], True)
    enough = jar(files={LINUX: library(needs={"libstdc++.so.6": []})})
    assert [each.install for each in findings_of(checked(enough, system="alpine"))] == ["apk add libstdc++"]
    assert findings_of(checked(enough, system="alpine", installed="libstdc++")) == []


@pytest.mark.real
def test_no_advice_turns_a_fallback_into_a_crash(run):
    grpc = pinned_file("grpc-1-85")
    status, out, _ = run("verify-load", "--static", grpc, "--system=alpine")
    assert (status, "apk add" in out, "would make it worse" in " ".join(out.split())) == (0, False, True)
    assert found(checked(grpc, system="alpine", installed=["gcompat", "libgcc"])) == ["missing-symbol"]


@pytest.mark.real
def test_nor_do_two_pieces_of_advice_together():
    first = jar("a.jar", {"a/libacme1.so": library("Java_a_A_f", needs={"libstdc++.so.6": [], "libgcc_s.so.1": []})})
    second = jar("b.jar", {"b/libacme2.so": library("Java_b_B_f", needs=NEEDS_GLIBC)})
    errors = [
        each
        for each in findings_of(checked(first, second, pinned_file("grpc-1-85"), system="alpine"))
        if each.severity == "error"
    ]
    assert [each.install for each in errors] == ["apk add libstdc++", "apk add libgcc", None]
    assert "would break another library" in errors[-1].fix


@pytest.mark.parametrize(
    ("system", "needed", "command"),
    [
        ("ubuntu-22.04", "libasound.so.2", "apt-get install libasound2"),
        ("ubuntu-24.04", "libasound.so.2", "apt-get install libasound2t64"),
        ("debian-13", "libaio.so.1", None),
        ("lambda-java21", "libcrypt.so.1", "dnf install libxcrypt-compat"),
        ("windows-11", "MSVCR110.dll", "winget install Microsoft.VCRedist.2012.x64"),
    ],
)
def test_packages_have_the_names_of_their_release(system, needed, command):
    assert find_distribution(system).install_command(needed) == command


def test_loose_files_get_advice_that_needs_no_recipe():
    libs.build("win", "calc.dll", ["f"], {"MSVCR110.dll": ["g"]})
    (finding,) = findings_of(checked("calc.dll"))
    assert ("Visual C++ redistributable" in finding.fix, "source" in finding.fix) == (True, False)


def test_nobody_is_told_to_link_another_projects_jar():
    jar("a.jar", classes() | {LINUX: with_gcc(f"int {ADD}(void) {{ return 0; }}", compiler="g++")})
    Path("p.classpath.json").write_text(json.dumps({"class_path": [{"path": "a.jar", "coordinates": "g:a:1"}]}))
    (of_a_dependency,), (own,) = findings_of(checked("p.classpath.json")), findings_of(checked("a.jar"))
    assert ("another version of a.jar" in of_a_dependency.fix, 'extern "C"' in own.fix) == (True, True)


def test_errors_come_before_what_passed(run):
    jar("bad.jar", {"b/libb.so": library("Java_b_B_f", needs={"libgone.so": []})})
    _, out, _ = run("verify-load", "--static", jar(), "bad.jar")
    assert 0 < out.index("error missing-dependency") < out.index("ok, static")


def test_sarif_as_github_reads_it(run, monkeypatch):
    jar("repository/module/a.jar", {LINUX: library(needs={"libgone.so": [], "libgone2.so": [], "libfine.so": []})})
    subprocess.run(["git", "init", "--quiet", "repository"], check=True)
    monkeypatch.chdir("repository/module")
    Path("pom.xml").touch()
    run("verify-load", "--static", "a.jar", "--system=debian-12", "--system=centos-7", "--report=r.sarif")
    (log,) = json.loads(Path("r.sarif").read_text())["runs"]
    assert len({each["partialFingerprints"]["primaryLocationLineHash"] for each in log["results"]}) == 6
    assert {each["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for each in log["results"]} == {
        "module/pom.xml"
    }
    assert all(rule["help"]["text"] for rule in log["tool"]["driver"]["rules"])
    run("verify-load", "--static", "a.jar", "--accept-all", "--report=r.sarif")
    assert json.loads(Path("r.sarif").read_text())["runs"][0]["results"] == []
