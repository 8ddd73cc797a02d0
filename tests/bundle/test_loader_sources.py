"""The loader's Java sources compile by themselves, and pass their unit tests."""

import re

import pytest

from helpers import need, output_of
from jvms import QUICK_START, SOURCES
from packager.bundle import loader

UNIT_TESTS = SOURCES / "loader/LoaderTest.java"


@pytest.fixture(scope="module", params=["classpath", "download"])
def classes(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    sources = [path for kind in ("common", request.param) for path in (loader.SOURCES / kind).glob("*.java")]
    output_of(need("javac"), "--release=8", "-Xlint:all,-options", "-Werror", "-d", folder, *sources, UNIT_TESTS)
    return folder


@pytest.mark.parametrize("name", re.findall(r"static void (test\w+)", UNIT_TESTS.read_text()))
def test_in_java(classes, name):
    output_of(need("java"), *QUICK_START, "-cp", classes, "dev.packager.loader.LoaderTest", name)


def test_a_class_name_that_the_loader_uses_itself(run):
    status, _, err = run("loader", "--package=a", "--product=b", "--class-name=Bundle")
    assert (status, "another name" in err) == (2, True)
