"""A marker is planted wherever a secret can be, and no output may hold it."""

import json
import random
import shutil
import socket
from pathlib import Path

import pytest

from apps import LINUX, classes, jar, library
from helpers import contents
from image_builder import image, script, tools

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
        ("", ["--smoke=com.example.Demo"], "IllegalStateException"),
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


def seeded_secret(rng, signs):
    """Returns a password, and its parts between the signs."""
    parts = ["".join(rng.choices("BCDFGHJKLMNPQRSTVWXZ2345679", k=7)) for _ in range(3)]
    return parts[0] + rng.choice(signs) + parts[1] + rng.choice(signs) + parts[2], parts


CARELESS_SCRIPTS = [
    'eval exec java "-Dp=$DB" -cp /app.jar com.example.Demo',
    "exec java -Dp=$DB -cp /app.jar com.example.Demo",
    "exec java -cp $DB com.example.Demo",
    'eval "A=$DB"; exec /opt/$A',
    'echo "$DB" | tr A-Z a-z | cut -c3-12; exit 1',
    'export API_TOKEN="${DB#??}"; exec java -cp /app.jar com.example.Demo',
]


@pytest.mark.real
@pytest.mark.parametrize("seeds", [range(6), pytest.param(range(6, 60), marks=pytest.mark.huge)], ids=len)
def test_no_part_of_a_secret_is_shown_whatever_a_script_does_with_it(run, seeds):
    app = jar(files=classes(body=TELLS_ALL) | {LINUX: library()})
    for seed in seeds:
        secret, parts = seeded_secret(random.Random(seed), [" ", " -", "&", ";", "|", ":", "/", "$", "'", "\n", " -X"])
        files = {"app.jar": app, "start": script(CARELESS_SCRIPTS[seed % len(CARELESS_SCRIPTS)])}
        pod = {"kind": "Pod", "spec": {"containers": [{"envFrom": [{"secretRef": {"name": "s"}}]}]}}
        given = {"kind": "Secret", "metadata": {"name": "s"}, "stringData": {"DB": secret}}
        Path("pod.json").write_text(json.dumps({"items": [pod, given]}))
        target = image(f"image-{seed}", tools(), files, Cmd=["/start"])
        status, text = all_output(
            run, "verify-load", target, "--kubernetes=pod.json", "--smoke=com.example.Demo", "--verbose", *REPORTS
        )
        pieces = [part[start : start + 5] for part in parts for start in range(3)]
        assert (status > 0, [piece for piece in pieces if piece in text.upper()]) == (True, []), (seed, text[:2000])
        shutil.rmtree(target)


def test_no_part_of_a_mirrors_password_is_shown(run, site, monkeypatch, own_cache):
    connect = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        assert host == "127.0.0.1", "a part of the address was taken for the host"
        return connect(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    host = site.url.removeprefix("http://")
    forms = ["http://me:{0}@{1}", "me:{0}@{1}", "http://{0}@{1}", "http://me:1/{0}@{1}", "http:/me:{0}@{1}"]
    for seed in range(60):
        rng = random.Random(seed)
        secret, parts = seeded_secret(rng, ["", " ", "/", "?", "#", "@", ":", "%", "[", "\\"])
        address = f"{site.url}/api/t/{''.join(parts)}" if seed % 6 == 0 else rng.choice(forms).format(secret, host)
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", address)
        status, out, err = run("bundle", "--package=a", "--platform=linux-cpu")
        assert (status in (1, 2), [part for part in parts if part in (out + err).upper()]) == (True, []), (address, err)
