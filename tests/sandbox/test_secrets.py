"""A marker is planted wherever a secret can be, and no output may hold it."""

from pathlib import Path

import pytest

from apps import LINUX, classes, jar, library
from helpers import contents
from image_builder import image

MARKER = "Hunter2Marker"
REPORTS = [f"--report=reports/report.{ending}" for ending in ("html", "json", "md", "sarif", "xml")]
TELLS_ALL = """
    static native int add(int a, int b);
    public static void main(String[] arguments) {
        String all = System.getenv("DB") + System.getenv("API_TOKEN") + " " + System.getProperty("db.password");
        System.err.println("error: " + all);
        throw new IllegalStateException("cannot log in with " + all);
    }
"""


def all_output(run, *command):
    status, out, err = run(*command)
    return status, "\n".join([out, err, *(data.decode() for data in contents("reports").values())])


def image_with_secrets(more_options=""):
    environment = {
        name: f"-D{name.lower()}.password={name}{MARKER} {more_options}"
        for name in ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS")
    }
    environment |= {"DB": f"jdbc:postgresql://app:url{MARKER}@db/a", "API_TOKEN": f"token{MARKER}"}
    app = jar(files=classes(body=TELLS_ALL) | {LINUX: library()})
    command = ["java", f"-Ddb.password=option{MARKER}", "-cp", "/app.jar", "com.example.Demo"]
    return image("image", {"app.jar": app}, env=environment, Cmd=command)


@pytest.mark.real
@pytest.mark.parametrize(
    ("more_options", "arguments", "cause"),
    [
        ("", ["--smoke=com.example.Demo"], "cannot log in"),
        ("-XX:+UseG1GC -XX:+UseSerialGC", [], "Multiple garbage collectors"),
        ("-javaagent:/opt/gone.jar", [], "missing-jvm"),
        ("", ["--hardened"], "cannot-extract"),
    ],
)
def test_an_images_environment_and_options(run, more_options, arguments, cause):
    command = ["verify-load", image_with_secrets(more_options), "--verbose", *arguments, *REPORTS]
    status, text = all_output(run, *command)
    assert (status, cause in text, MARKER in text, len(contents("reports"))) == (1, True, False, 5), text


@pytest.mark.real
def test_extract_does_not_repeat_an_images_options(run):
    Path("known.toml").write_text('[[libraries]]\nname = "a"\nfiles = ["libdemo.so"]\nload_from = ["a.path"]')
    Path("packager.toml").write_text('[verify]\nlibraries = ["known.toml"]')
    status, out, err = run("extract", "app.jar", "--system", image_with_secrets(), "--out=natives")
    written = Path("natives/env").read_text()
    assert (status, "-Da.path=" in written, MARKER in out + err + written) == (0, True, False)


def test_a_saved_log(run):
    Path("error.txt").write_text(
        f"Picked up JAVA_TOOL_OPTIONS: -Dpassword={MARKER} java.lang.UnsatisfiedLinkError: no a in java.library.path\n"
        "java.lang.UnsatisfiedLinkError: /tmp/liba.so: libgomp.so.1: cannot open shared object file: No such file\n"
    )
    status, text = all_output(run, "verify-load", "error.txt", *REPORTS)
    assert (status, "libgomp.so.1" in text, MARKER in text) == (1, True, False)


@pytest.mark.parametrize("user", [MARKER, f"me:{MARKER}", f"me:a/{MARKER}"])
@pytest.mark.parametrize(
    "command",
    [
        ["verify-load", "{}/gone.jar", *REPORTS],
        ["verify-load", "app.jar", "{}/gone.jar", "--static", *REPORTS],
        ["verify-load", "app.jar", "--system={}/image.tar", "--json"],
        ["diff", "{}/a.jar", "{}/b.jar"],
        ["list", "{}"],
        ["fetch", "{}", "--version=1"],
        ["bundle", "--platform=linux-cpu", "--from={}/a.zip"],
        ["publish", "{}"],
        ["slim", "{}/a.jar", "--system=alpine", "--dry-run"],
        ["loader", "--package=a", "--url={}"],
        ["workflow", "--install=git+{}/tool.git"],
    ],
    ids=lambda command: command[0],
)
def test_the_user_part_of_a_url(run, site, command, user):
    jar()
    url = site.url.replace("://", f"://{user}@")
    status, text = all_output(run, *(word.format(url) for word in command))
    assert (status > 0, MARKER in text) == (True, False), text
