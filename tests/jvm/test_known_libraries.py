"""Each fact of platforms/libraries, proved by running the real jar."""

import shutil
import zipfile
from pathlib import Path

import pytest

import image_builder
from apps import LINUX, checked, classes, found, jar, library
from helpers import codes, need
from jvms import confine, jdk
from known_jars import JARS, KNOWN, NEEDS_JAVA_22, WITH_CALLS, copy_of, paths, without_native_code
from packager.binary.class_file import ClassFile, may_have_native_methods
from packager.errors import UsageError
from packager.jvm.java_calls import steps_of
from packager.sandbox.choice import runner_for
from packager.sandbox.events import EventKind
from packager.sources import debian
from packager.systems.platforms import Platform
from packager.verify import checks

real = pytest.mark.real
TMPDIR, LIBRARY_PATH = "java.io.tmpdir", "java.library.path"


def outcome(class_path, *calls):
    """What calls do on this machine's JVM: "called", "unfit" or the error."""
    work = Path(f"work-{len(list(Path().glob('work-*')))}").absolute()
    work.mkdir()
    with runner_for(Platform("linux"), work) as runner:
        confine(runner, installed=["libgomp.so.1"])
        runner.prepare_for_application([])
        texts = runner.run([("call", "it", *steps_of(each)) for each in calls], 60, class_path, lazy=True).texts
    if len(texts(EventKind.CALLED)) == len(calls):
        return "called"
    return "unfit" if texts(EventKind.UNFIT) else str(texts(EventKind.FAILED))


@pytest.fixture
def java_for(monkeypatch):
    return lambda name: name in NEEDS_JAVA_22 and monkeypatch.setenv("JAVA_HOME", str(jdk(25)))


def test_every_entry_has_its_proof():
    """The others are proved in test_hardening.py, and the last four in the corpus."""
    others = {
        "packager's loader",
        "DJL's PyTorch engine",
        "DJL's Paddle engine",
        "Byte Buddy's agent",
        "Hazelcast",
        "JRuby's home",
        "jnr-unixsocket",
    }
    assert set(KNOWN) - set(JARS) == others
    assert sum(bool(each.load and each.use) for each in KNOWN.values()) >= 25


@real
@pytest.mark.parametrize(("name", "jars"), WITH_CALLS, ids=[jars[0] for _, jars in WITH_CALLS])
def test_its_call_loads_it_and_needs_it(name, jars, java_for):
    java_for(name)
    own, *others = paths(jars)
    (result,) = checked(own, *others, static=False, installed="libgomp1")
    assert (result.level, sorted(result.loader.split(", ")), codes(result)) == ("loaded", name.split(", "), [])
    if known := KNOWN.get(name):
        assert outcome([without_native_code(own), *others], known.load, known.use) not in ("called", "unfit")


@real
@pytest.mark.parametrize("name", [name for name in JARS if KNOWN[name].fallback], ids=lambda name: JARS[name][0])
def test_it_falls_back(name, java_for):
    java_for(name)
    own, *others = paths(JARS[name])
    assert outcome([without_native_code(own), *others], KNOWN[name].fallback.call) == "called"
    for_one_cpu = copy_of(own, keeping=lambda path, _: not any(word in path for word in ("aarch", "arm", "ARM")))
    platform = "osx-aarch64-cpu" if "osx" in own.name else "linux-aarch64-cpu"
    results = checked(for_one_cpu, *others, platform=platform)
    (finding,) = (each for result in results if result.origin == str(for_one_cpu) for each in result.findings)
    assert (finding.code, finding.severity, "back to" in finding.evidence) == ("unsupported-platform", "warning", True)


def definitions(settings):
    """As an image's command and environment."""
    options = [f"-D{name}={value}" for name, value in settings.items() if not name.startswith("$")]
    environment = {name[1:]: value for name, value in settings.items() if name.startswith("$")}
    return {"Cmd": ["java", *options, "-cp", "/app/*", "Main"], "env": environment}


def loaders_when_hardened(names, settings, files=None):
    """By library, whose loader has loaded it in a hardened image. None if it did not load."""
    jars = {f"app/{path.name}": path for name in names for path in paths(JARS[name])}
    image = image_builder.image("image", jars | (files or {}), Volumes={"/volume": {}}, **definitions(settings))
    results = {Path(each.origin).name: each for each in checked(image, hardened=True, static=False)}
    own = {name: results[paths(JARS[name])[0].name] for name in names}
    return {name: each.loader if each.level == "loaded" else each.findings for name, each in own.items()}


ON_JAVA_17 = [name for name in JARS if KNOWN[name].load and name not in NEEDS_JAVA_22]


def own_settings(key, position):
    """Those that every loader shares would hide whether the others work."""
    lists = {
        name: [each for each in getattr(KNOWN[name], key) if each not in (TMPDIR, LIBRARY_PATH)] for name in ON_JAVA_17
    }
    return {name: settings[position] for name, settings in lists.items() if position < len(settings)}


@real
@pytest.mark.parametrize("position", [TMPDIR, 0, 1, 2, 3])
def test_settings_that_choose_where_it_extracts(position):
    if position == TMPDIR:
        chosen = {name: TMPDIR for name in ON_JAVA_17 if TMPDIR in KNOWN[name].extract_to}
    else:
        chosen = own_settings("extract_to", position)
    assert loaders_when_hardened(chosen, dict.fromkeys(chosen.values(), "/volume")) == {name: name for name in chosen}


@real
@pytest.mark.parametrize("key", [LIBRARY_PATH, "load_from", "load_file"])
def test_settings_that_make_it_load_in_place(key):
    on_the_path = {name: key for name in ON_JAVA_17 if key in KNOWN[name].load_from}
    chosen = on_the_path or {name: each for name, each in own_settings(key, 0).items() if not KNOWN[name].cache}
    files, settings = {}, {}
    for name, setting in chosen.items():
        own, *others = paths(JARS[name])
        result = next(each for each in checked(own, *others, installed="libgomp1") if each.origin == str(own))
        with zipfile.ZipFile(own) as archive:
            for loaded in result.files:
                files[f"native/{loaded.name}"] = archive.read(
                    result.entry.replace(Path(result.entry).name, loaded.name)
                )
        settings[setting] = f"/native/{Path(result.entry).name}" if key == "load_file" else "/native"
    assert loaders_when_hardened(chosen, settings, files) == {name: name for name in chosen}


@real
@pytest.mark.huge
def test_without_a_setting_each_really_fails_when_hardened(monkeypatch):
    monkeypatch.setattr(checks, "JAR_CHECKS", ())
    outcomes = loaders_when_hardened(ON_JAVA_17, {})
    assert [name for name, findings in outcomes.items() if isinstance(findings, str)] == []
    assert {each.code for findings in outcomes.values() for each in findings} == {"load-failed"}


def does_not_load(result):
    """Beside Netty, which only looks for it, Conscrypt's failure is a warning."""
    return not result.ok or any(each.warning_reason == "falls-back" for each in result.findings)


@real
@pytest.mark.parametrize(
    ("option", "conditions"),
    [
        ("-Djava.io.tmpdir=/tmp/absent", {"user": "1001"}),
        pytest.param("-Da=b", {"read_only": True, "mount": ["/root"]}, marks=pytest.mark.huge),
        ("-Da=b", {"read_only": True, "mount": ["/root", "/tmp:noexec"]}),
        pytest.param("--limit-modules=java.base", {}, marks=pytest.mark.huge),
    ],
    ids=["an absent folder", "only a home", "a home and a noexec /tmp", "no other module"],
)
def test_what_is_known_of_each_loader_agrees_with_running_it(option, conditions, monkeypatch):
    def failing(names, **options):
        files = {f"app/{path.name}": path for name in names for path in paths(JARS[name])}
        if "modules" in option:
            files[f"{image_builder.JAVA_HOME[1:]}/release"] = b'JAVA_VERSION="17"\nMODULES="java.base"\n'
        image = image_builder.image(f"image-{len(names)}", files, Cmd=["java", option, "-cp", "/app/*", "Main"])
        results = {Path(each.origin).name: each for each in checked(image, **conditions, **options)}
        shutil.rmtree(image)
        return {name for name in names if does_not_load(results[paths(JARS[name])[0].name])}

    without_fallback = {name for name in ON_JAVA_17 if not KNOWN[name].fallback}
    predicted = failing(without_fallback)
    monkeypatch.setattr(checks, "JAR_CHECKS", ())
    # Apart, since one loader may create the folder that another lacks.
    assert failing(predicted, static=False) == predicted != set()
    assert failing(without_fallback - predicted, static=False) == set()


@real
def test_netty_needs_the_prefix_that_shading_gave_it():
    (grpc,) = paths(["grpc-1-67"])
    broken = copy_of(grpc, renamed=lambda name: name.replace("libio_grpc_netty_shaded_", "lib"))
    call = "io.grpc.netty.shaded.io.netty.handler.ssl.OpenSsl.ensureAvailability()"
    assert (outcome([grpc], call), "UnsatisfiedLinkError" in outcome([broken], call)) == ("called", True)
    assert (found(checked(grpc, system="debian-12")), found(checked(broken, system="debian-12"))) == (
        [],
        ["missing-file"],
    )


@real
@pytest.mark.parametrize(("snappy", "errors"), [("snappy", ["missing-dependency"]), ("snappy-1-1-10-7", [])])
def test_a_stray_dynamic_linker_of_musl(snappy, errors, monkeypatch):
    files = {
        "app/snappy.jar": paths([snappy])[0],
        "lib/ld-musl-x86_64.so.1": next(debian.install("musl-x86_64").rglob("libc.so")),
    }
    image = image_builder.image("image", files, **definitions({}))
    assert found(checked(image)) == errors
    monkeypatch.setattr(checks, "JAR_CHECKS", ())
    assert found(checked(image, static=False)) == (["load-failed"] if errors else [])


@real
@pytest.mark.parametrize(
    ("name", "call"),
    [("Tess4J", "net.sourceforge.tess4j.TessAPI.INSTANCE"), ("Lept4J", "net.sourceforge.lept4j.Leptonica.INSTANCE")],
)
def test_it_opens_the_systems_library(name, call):
    jars = paths(JARS[name])
    (finding,) = (each for result in checked(*jars, system="debian-12") for each in result.findings)
    assert (finding.code, "apt-get install" in finding.fix) == ("missing-dependency", True)
    assert found(checked(*jars, system="debian-12", installed=finding.fix.split()[-1].strip("`."))) == []
    assert "unsupported-platform" not in found(checked(*jars, system="windows-11"))
    assert "Unable to load library" in outcome(jars, call)


@real
def test_one_gtk_will_do_for_swt():
    (result,) = checked(*paths(["swt"]), system="debian-12", installed="libgtk-3-0")
    errors = [each.message for each in result.findings if each.severity == "error"]
    assert (any("pi3" in entry for entry in result.entries), any("gtk-4" in each for each in errors)) == (True, False)


OWN_ENTRY = """
[[libraries]]
name = "Demo"
class = "com.example.Demo"
files = ["libdemo.so"]
load = "com.example.Demo.load()"
"""
LOADS_ON_REQUEST = """
    static native int add();
    public static void load() throws Exception {
        java.nio.file.Path copy = java.nio.file.Files.createTempFile("demo", ".so");
        String path = "/native/" + System.getProperty("os.name").%s + "-x86_64/libdemo.so";
        java.nio.file.Files.delete(copy);
        java.nio.file.Files.copy(Demo.class.getResourceAsStream(path), copy);
        System.load(copy.toString());
    }"""


@pytest.mark.slow
@pytest.mark.parametrize(("spelling", "errors"), [("toLowerCase()", []), ("toUpperCase()", ["load-failed"])])
def test_a_users_own_entry(spelling, errors):
    app = jar(files=classes(body=LOADS_ON_REQUEST % spelling) | {LINUX: library()})
    Path("own.toml").write_text("\ufeff" + OWN_ENTRY.replace("\n", "\r\n"))
    assert [(each.loader, codes(each)) for each in checked(app, static=False)] == [("packager", [])]
    assert [(each.loader, codes(each)) for each in checked(app, static=False, libraries="own.toml")] == [
        ("Demo", errors)
    ]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (("load()", "load("), "expected a name"),
        (("load()", "load();"), "';' has no meaning"),
        (("files", "flies"), "flies"),
        (("[[", "["), "line 2"),
    ],
)
def test_a_mistake_in_an_entry(change, words):
    Path("own.toml").write_text(OWN_ENTRY.replace(*change))
    with pytest.raises(UsageError, match=f"own.toml: .*{words}"):
        checked(jar(), libraries="own.toml")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("initialiser", "loader"),
    [
        ("load();", "its own"),
        ("", "packager"),
        ('if (true) throw new UnsatisfiedLinkError("out of turn");', "packager"),
        ("System.exit(3);", "packager"),
        ('new java.net.Socket().connect(new java.net.InetSocketAddress("127.0.0.1", PORT)); load();', "packager"),
    ],
    ids=["loads", "does not", "throws", "exits", "needs the network"],
)
def test_initialising_an_unknown_jars_classes(initialiser, loader, site):
    need("bwrap")
    start = initialiser.replace("PORT", site.url.rpartition(":")[2])
    body = f"{LOADS_ON_REQUEST % 'toLowerCase()'} static {{ try {{ {start} }} catch (Exception e) {{}} }}"
    (result,) = checked(jar(files=classes(body=body) | {LINUX: library()}), static=False)
    assert (result.level, result.loader, result.findings) == ("loaded", loader, ())


@real
def test_the_quick_look_at_a_class_misses_no_native_method():
    with_methods = []
    for path in paths(["rocksdb", "jna", "lwjgl", "openblas", "swt", "grpc", "sqlite"]):
        with zipfile.ZipFile(path) as archive:
            files = (archive.read(name) for name in archive.namelist() if name.endswith(".class"))
            with_methods += [data for data in files if ClassFile(data).native_methods()]
    assert len(with_methods) > 100
    assert all(map(may_have_native_methods, with_methods))
