"""Deployments that flags, the table [verify] or Kubernetes describe, and the three outcomes."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import image_builder
import packager
from apps import LINUX, checked, classes, found, jar, library, loading
from image_builder import Folder, Owned, image, script, tar_of
from packager.errors import DamagedError, UsageError
from whole_packages import jdk_home

real = pytest.mark.real
DEMO, SECRET = "com.example.Demo", "hunter2-marker"
START = ["java", "-cp", "/app/app.jar", DEMO]
DEPLOYMENT = """
apiVersion: apps/v1
kind: Deployment
metadata: { name: app }
spec:
  template:
    spec:
      securityContext: { runAsUser: 1001 }
      volumes: [{ name: scratch, emptyDir: {} }, { name: settings, configMap: { name: settings } }]
      containers:
        - name: app
          resources:
          securityContext: { readOnlyRootFilesystem: true }
          %s
"""
AT_TMP = "volumeMounts: [{ name: scratch, mountPath: /tmp }]"
FROM_A_SECRET = "env: [{ name: %s, valueFrom: { secretKeyRef: { name: s, key: k } } }]"


def app(more=None):
    return jar(files=loading(LINUX) | {LINUX: library()} | (more or {}))


def broken():
    return jar("broken.jar", {"linux-x86_64/libbroken.so": library(needs={"libgone.so.1": []})})


def manifest(*lines, more=""):
    Path("app.yaml").write_text(DEPLOYMENT % "\n          ".join(lines) + more)
    return "app.yaml"


def codes_of(results):
    return found(results) + found(results, "incomplete")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"read_only": True}, ["cannot-extract"]),
        ({"read_only": True, "mount": "/tmp", "user": "1001"}, []),
        ({"mount": "/tmp:noexec"}, ["cannot-extract"]),
        ({"mount": "/tmp:ro"}, ["cannot-extract"]),
        ({"hardened": True, "mount": "/tmp"}, []),
        ({"read_only": True, "mount": "/scratch", "jvm_option": "-Djava.io.tmpdir=/scratch"}, []),
        ({"read_only": True, "mount": "/scratch", "env": "JAVA_TOOL_OPTIONS=-Djava.io.tmpdir=/scratch"}, []),
        ({"mount": "/scratch", "command": "java -Djava.io.tmpdir=/scratch/absent -jar a.jar"}, ["cannot-extract"]),
        ({"jvm_option": "-Djava.io.tmpdir=/dev/shm"}, ["cannot-extract"]),
        ({"jdk": 25, "jvm_option": "--illegal-native-access=deny"}, ["native-access-denied"]),
        ({"jdk": 25, "jvm_option": ["--illegal-native-access=deny", "--enable-native-access=ALL-UNNAMED"]}, []),
        ({"jdk": 21, "jvm_option": "--illegal-native-access=deny"}, ["needs-newer-jvm"]),
    ],
)
def test_flags_for_a_named_system(flags, expected):
    assert codes_of(checked(app(), system="debian-12", **flags)) == expected


def test_classes_that_are_too_new_for_the_jdk():
    files = {name: data[:7] + bytes([65]) + data[8:] for name, data in loading(LINUX).items()}
    target = jar(files=files | {LINUX: library()})
    assert [found(checked(target, system="debian-12", jdk=each)) for each in (17, 21)] == [["needs-newer-jvm"], []]


def test_a_systems_table_overrides_the_table_and_a_flag_overrides_both():
    Path("packager.toml").write_text(
        '[verify]\nread_only = true\nmounts = ["/tmp:noexec"]\n'
        'systems = ["debian-12", { name = "debian-13", mounts = ["/tmp"] }, '
        '{ name = "rhel-9", kubernetes = ["app.yaml"] }]'
    )
    manifest(AT_TMP)
    assert [each.ok for each in checked(app())] == [False, True, True]
    assert [each.ok for each in checked(app(), mount="/tmp:ro")] == [False] * 3


@pytest.mark.parametrize(
    "flags",
    [
        {"mount": "tmp"},
        {"mount": "/tmp:exec"},
        {"env": SECRET},
        {"jdk": 1},
        {"jvm_option": SECRET},
        {"command": f"java '{SECRET}"},
        {"user": "a b"},
        {"container": "app"},
        {"kubernetes": "absent.yaml"},
    ],
)
def test_a_mistaken_flag_is_refused(flags):
    with pytest.raises(UsageError) as refusal:
        checked(app(), system="debian-12", **flags)
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"a: [{SECRET}\nb: {{{{ .Values.x }}}}", "helm template"),
        ("kind: Service", "has 0 containers"),
        (DEPLOYMENT % "image: a\n        - name: proxy", "--container: app, proxy"),
        (DEPLOYMENT % f"args: {SECRET}", "Expected `array`"),
        (f"kind: Secret\nmetadata: {{name: s}}\ndata: {{k: {SECRET}}}", "not base64"),
    ],
)
def test_a_manifest_that_cannot_be_used(text, words):
    Path("app.yaml").write_text(text)
    with pytest.raises(UsageError, match=words) as refusal:
        checked(app(), kubernetes="app.yaml")
    assert ("app.yaml" in str(refusal.value), SECRET in str(refusal.value)) == (True, False)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([], ["cannot-extract"]),
        ([AT_TMP], []),
        (["volumeMounts: [{ name: settings, mountPath: /tmp }]"], ["cannot-extract"]),
        ([AT_TMP, FROM_A_SECRET % "PASSWORD", 'command: [java, "-Dp=$(PASSWORD)", -jar, a.jar]'], []),
        ([AT_TMP, FROM_A_SECRET % "FOLDER", 'command: [java, "-Djava.io.tmpdir=$(FOLDER)", M]'], ["unknown-value"]),
        ([AT_TMP, FROM_A_SECRET % "JAVA_TOOL_OPTIONS"], ["unknown-value"]),
        ([AT_TMP, "envFrom: [{ secretRef: { name: s } }]"], []),
        (["envFrom: [{ secretRef: { name: s } }]"], ["unknown-value"]),
        (["envFrom: [{ prefix: DB_, secretRef: { name: s } }]"], ["cannot-extract"]),
    ],
)
def test_kubernetes(lines, expected):
    assert codes_of(checked(app(), system="debian-12", kubernetes=manifest(*lines))) == expected


def test_a_secret_that_is_given_counts_and_the_file_may_have_a_bom_and_crlf():
    secret = "---\nkind: Secret\nmetadata: { name: s }\nstringData: { k: -Djava.io.tmpdir=/work }\n"
    text = Path(manifest(AT_TMP.replace("/tmp", "/work"), FROM_A_SECRET % "JAVA_TOOL_OPTIONS", more=secret)).read_text()
    Path("我的 app.yaml").write_text(text, "utf-8-sig", newline="\r\n")
    assert codes_of(checked(app(), system="debian-12", kubernetes="我的 app.yaml", container="app")) == []


def test_incomplete_in_every_report_and_no_baseline_hides_it(run):
    options = ["--static", "--kubernetes", manifest(AT_TMP, FROM_A_SECRET % "JAVA_TOOL_OPTIONS"), "--accept-all"]
    reports = [f"--report=r.{ending}" for ending in ("html", "json", "md", "sarif", "xml")]
    status, out, _ = run("verify-load", app(), *options, *reports)
    assert (status, "INCOMPLETE" in out, "--env" in out, Path("packager.toml").exists()) == (3, True, True, False)
    assert [json.loads(Path("r.json").read_text())[key] for key in ("ok", "outcome")] == [False, "incomplete"]
    assert Path("r.md").read_text().startswith("## Native code: incomplete")
    assert ">incomplete</span></h1>" in Path("r.html").read_text()
    assert json.loads(Path("r.sarif").read_text())["runs"][0]["invocations"] == [{"executionSuccessful": False}]
    assert [ElementTree.parse("r.xml").getroot().get(key) for key in ("errors", "failures")] == ["1", "0"]


@pytest.mark.parametrize("error", [KeyError(SECRET), OSError(28, "No space left on device")])
def test_a_failure_of_the_tool_is_incomplete(error, run, monkeypatch):
    def fail(*_):
        raise error

    monkeypatch.setattr("packager.verify.targets.plan_for", fail)
    status, out, err = run("verify-load", app(), "--json")
    assert (status, json.loads(out)["outcome"], SECRET in out + err, "Traceback" in err) == (
        3,
        "incomplete",
        False,
        False,
    )


@pytest.mark.parametrize(("status", "errors"), [(0, []), (1, ["run-failed"])])
def test_a_smoke_test_that_calls_exit(status, errors):
    exits = classes("com.example.Exits", f"public static void main(String[] a) {{ System.exit({status}); }}")
    results = checked(app(exits), static=False, smoke="com.example.Exits")
    assert (found(results), results[0].level == "ran") == (errors, not errors)


def test_one_cause_is_one_thing_to_do(run):
    jars = [jar(f"{name}.jar", {f"{name}/{LINUX}": library(f"Java_{name}_A_f")}) for name in "abc"]
    _, out, _ = run("verify-load", "--static", "--read-only", *jars)
    assert ("Mount a writable folder at /tmp" in " ".join(out.split()), "  2. " in out) == (True, False), out


def test_an_argument_file_has_javas_wildcards():
    app()
    Path("good").write_text("-cp ./* Main")
    Path("bad").write_text("-cp ./*.jar Main")
    assert found(checked("@good")) == []
    with pytest.raises(packager.PackagerError, match="does not exist"):
        checked("@bad")


@real
def test_a_script_is_watched_and_no_secret_is_shown(run):
    text = 'for each in $FOLDERS; do mkdir "$each"; done; [ "$FAIL" ] && { echo "bad $PASSWORD"; exit 4; }\n'
    files = {"app/app.jar": app(), "start": script(f"{text}exec java -Djava.io.tmpdir=$each {' '.join(START[1:])}")}
    target = image("image", image_builder.tools(), files, env={"PASSWORD": SECRET, "FOLDERS": "/tmp/a"}, Cmd=["/start"])
    flags = ["verify-load", target, "--kubernetes", manifest(AT_TMP)]
    status, out, _ = run(*flags, "--static")
    assert (status, "and then goes on" in " ".join(out.split()), "--command" in out) == (3, True, True), out
    assert run(*flags, "--static", "--command", " ".join(START))[0] == 0
    assert run(*flags, "--require=loaded")[0] == 0
    assert run(*flags, "--env=FOLDERS=/a")[0] == 1
    status, out, err = run(*flags, "--env=FAIL=yes")
    assert (status, "status 4" in " ".join(out.split()), SECRET in out + err) == (3, True, False), out


@real
def test_a_script_cannot_lead_the_tool_to_this_machines_files():
    outside = Path("outside").absolute()
    outside.mkdir()
    (outside / "a.jar").write_bytes(broken().read_bytes())
    text = f"mv /data /moved; mkdir /data; ln -s {outside} /data/volume; ln -s {outside} /lib2\n"
    files = {"app/app.jar": app(), "start": script(f"{text}exec java -cp '/app/app.jar:/lib2/*:/data/volume/*' {DEMO}")}
    results = checked(image("image", image_builder.tools(), files, Cmd=["/start"]), mount="/data/volume", static=False)
    assert (found(results), [each.origin for each in results if each.entry]) == ([], ["image!/app/app.jar"])


@real
@pytest.mark.parametrize(
    ("name", "file", "words"),
    [
        ("start", Owned(b"#!/bin/sh\njava Main", 0o644), "permission-denied /start has mode 0644"),
        ("start", Owned(b"#!/bin/sh\r\njava Main", 0o755), "Unix line endings"),
        ("app", Owned(None, 0o700), "permission-denied /app has mode 0700, owner 0:0, so user 1000 may not enter"),
        (f"{image_builder.JAVA_HOME[1:]}/lib/server", Owned(None, 0o750), "may not enter"),
        ("tmp", Folder(0o755), "libdemo.so must be extracted from its jar, and /tmp is not writable"),
    ],
)
def test_what_keeps_the_user_out(name, file, words):
    files = {"app/app.jar": app(), "start": script(" ".join(START))} | {name: file}
    target = image("image", image_builder.tools(), files, Cmd=["/start"], User="app")
    (finding,) = (each for result in checked(target) for each in result.findings)
    assert words in f"{finding.code} {finding.file} {finding.message} {finding.fix}"


@real
def test_the_load_test_has_the_users_rights():
    body = """public static void main(String[] a) {
        String seen = "" + new java.io.File("/private").canRead() + new java.io.File("/own/roots/x").mkdir()
            + new java.io.File("/own/x").mkdir() + new java.io.File("/closed/open").exists();
        if (!seen.equals("falsefalsetruefalse")) throw new AssertionError(seen);
    }"""
    files = {
        "app/app.jar": jar(files=classes(body=body)),
        "private": Owned(b"", 0o600),
        "own": Owned(None, 0o700, 1000),
    }
    files |= {"own/roots": Folder(0o755), "closed": Folder(0o700), "closed/open": b""}
    (result,) = checked(image("image", files, Cmd=START, User="1000"), static=False, smoke=DEMO)
    assert (result.findings, result.level) == ((), "ran")


@real
@pytest.mark.parametrize(
    "command",
    [
        ["java", "-javaagent:/more/a.jar=x", *START[1:]],
        ["java", "-agentpath:/more/libagent.so=x", *START[1:]],
        [
            "java",
            "-Dloader.path=absent,/more",
            *START[1:3],
            "org.springframework.boot.loader.launch.PropertiesLauncher",
        ],
        ["java", "-Djetty.base=/jetty", *START[1:3], "org.eclipse.jetty.start.Main"],
    ],
    ids=["Java agent", "native agent", "loader.path", "Jetty"],
)
def test_all_the_code_that_the_jvm_gets(command):
    files = {"app/app.jar": app(), "more/a.jar": broken(), "jetty/webapps/ROOT/WEB-INF/lib/a.jar": broken()}
    files["more/libagent.so"] = library("Agent_OnLoad", needs={"libgone.so.1": []})
    assert found(checked(image("image", files, Cmd=command))) == ["missing-dependency"]


@real
def test_jars_that_are_not_on_the_class_path(run):
    launcher = classes(body="public static void main(String[] a) { new java.net.URLClassLoader(null); }")
    for name, own, expected in (("plain", classes(body=""), 0), ("launcher", launcher, 3)):
        target = image(name, {"app/app.jar": jar(files=own), "modules/a.jar": broken()}, Cmd=START)
        status, out, _ = run("verify-load", "--static", target)
        assert (status, "1 jar not checked" in out, "nothing to load" in out) == (expected, True, False), out
    assert run("verify-load", "--static", target, "--ignore=modules/*")[0] == 0


@real
@pytest.mark.parametrize(
    ("release", "folder", "errors"),
    [("17", "usr/lib/jni", []), ("25", "usr/lib/jni", ["library-not-found"]), ("25", "usr/lib", [])],
)
def test_each_jvm_has_its_own_library_path(release, folder, errors):
    body = 'static native int add(); public static void main(String[] a) { System.loadLibrary("demo"); }'
    files = {"app/app.jar": jar(files=classes(body=body)), f"{folder}/libdemo.so": library()}
    base = image_builder.small_base(jdk_home(release), "java.base")
    target = image("image", files, on=base, env={"PATH": "/opt/java/bin"}, Cmd=START)
    assert found(checked(target)) == errors
    assert (checked(target, static=False, smoke=DEMO)[0].level == "ran") == (not errors)


@real
def test_the_copy_that_a_setting_leads_to():
    Path("known.toml").write_text(
        f'[[libraries]]\nname = "demo"\nclass = "{DEMO}"\nfiles = ["libdemo.so"]\nload_from = ["at"]'
    )
    written = {"natives/THIRD-PARTY-NOTICES.txt": b"This folder was written by `packager extract`."}
    own, other = library(), library("Java_com_example_Demo_add", "more")
    for number, (copy, more, errors, warnings) in enumerate(
        [
            (own, written, [], []),
            (other, written, ["stale-copy"], []),
            (other, {}, [], ["stale-copy"]),
            (library(arch="aarch64"), {}, ["wrong-architecture"], []),
            (library(needs={"libgone.so.1": []}), {}, ["missing-dependency"], []),
        ]
    ):
        files = {"app/app.jar": app({LINUX: own}), "natives/demo/libdemo.so": copy} | more
        target = image(f"image-{number}", files, Cmd=["java", "-Dat=/natives/demo", *START[1:]])
        results = checked(target, libraries="known.toml", hardened=True)
        assert (found(results), found(results, "warning")) == (errors, warnings)


@real
def test_an_attestation_and_a_layer_with_no_end_marker():
    layer = tar_of(files={"app/app.jar": broken()})
    target = image("image", {}, Cmd=START)
    blobs, index = target / "blobs/sha256", json.loads((target / "index.json").read_text())
    own = blobs / index["manifests"][0]["digest"].removeprefix("sha256:")
    document = json.loads(own.read_text())
    (blobs / "short").write_bytes(layer[: 512 + Path("broken.jar").stat().st_size])
    own.write_text(json.dumps(document | {"layers": [*document["layers"], {"digest": "sha256:short"}]}))
    (blobs / "empty").write_text("{}")
    config = {"mediaType": "application/vnd.oci.empty.v1+json", "digest": "sha256:empty"}
    (blobs / "attestation").write_text(json.dumps({"config": config, "layers": []}))
    index["manifests"].append({"digest": "sha256:attestation"})
    (target / "index.json").write_text(json.dumps(index))
    assert found(checked(target)) == ["missing-dependency"]
    (blobs / "short").write_bytes(layer[:600])
    with pytest.raises(DamagedError):
        checked(target)


SETTINGS = "---\nkind: ConfigMap\nmetadata: { name: settings%s }\ndata: { k: OPTIONS=-Djava.io.tmpdir=/absent }\n"
AT_CONFIG = "volumeMounts: [{ name: scratch, mountPath: /tmp }, { name: settings, mountPath: %s }]"


@real
@pytest.mark.parametrize(
    ("mount", "more", "expected"),
    [
        ("/config", SETTINGS % "", ["cannot-extract"]),
        ("/config/k, subPath: k", SETTINGS % "", ["cannot-extract"]),
        ("/other", SETTINGS % "", []),
        ("/config", SETTINGS.replace("/absent", "/tmp") % "" + SETTINGS % ", namespace: other", []),
        ("/config", "", ["unknown-value"]),
        ("/config/k, subPath: k", "", ["unknown-value"]),
    ],
)
def test_the_files_of_a_config_map_are_in_place_or_else_unknown(mount, more, expected):
    text = f"if [ -f /config/k ]; then . /config/k; fi; exec java $OPTIONS {' '.join(START[1:])}"
    target = image("image", image_builder.tools(), {"app/app.jar": app(), "start": script(text)}, Cmd=["/start"])
    for static in (True, False):
        assert codes_of(checked(target, kubernetes=manifest(AT_CONFIG % mount, more=more), static=static)) == expected


@real
def test_items_and_modes_of_a_secret():
    target = image("image", image_builder.tools(), {"app/app.jar": app()})
    secret = "---\nkind: Secret\nmetadata: { name: s }\n" + f'stringData: {{ k: "#!/bin/sh\\n{" ".join(START)}" }}'
    text = Path(manifest(AT_CONFIG % "/scripts", "command: [/scripts/bin/start]", more=secret)).read_text()
    for mode, expected in (("0555", []), ("0500", ["permission-denied"])):
        volume = f"secret: {{ secretName: s, items: [{{ key: k, path: bin/start, mode: {mode} }}] }}"
        Path("app.yaml").write_text(text.replace("configMap: { name: settings }", volume))
        assert codes_of(checked(target, kubernetes="app.yaml", static=False)) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("1001", "1.00068e+09", []),
        ("- name: app", "- image: a", []),
        ("resources:", "env: [{ name: A, value: 2024-01-01 }, { name: B, value: = }]", []),
        ("emptyDir: {}", "persistentVolumeClaim: { claimName: a, readOnly: true }", ["cannot-extract"]),
    ],
)
def test_manifests_as_helm_prints_them(old, new, expected):
    Path("app.yaml").write_text(Path(manifest(AT_TMP)).read_text().replace(old, new))
    assert codes_of(checked(app(), system="debian-12", kubernetes="app.yaml")) == expected


def test_two_workloads_with_one_container_name_and_a_value_that_doubles():
    other = (DEPLOYMENT % "").replace("{ name: app }", "{ name: job }")
    options = {"system": "debian-12", "kubernetes": manifest(AT_TMP, more=f"---{other}")}
    with pytest.raises(UsageError, match="app/app, job/app"):
        checked(app(), container="app", **options)
    assert [checked(app(), container=name, **options)[0].ok for name in ("app/app", "job/app")] == [True, False]
    doubling = ", ".join(["{ name: A, value: a }", *['{ name: A, value: "$(A)$(A)" }'] * 34])
    with pytest.raises(UsageError, match="limit"):
        checked(app(), kubernetes=manifest(f"env: [{doubling}]"))


@real
def test_run_as_non_root_is_not_checked_as_root():
    target = image("image", {"app/app.jar": Owned(app(), 0o600, 0)}, Cmd=START)
    Path("app.yaml").write_text("kind: Pod\nspec: { securityContext: { runAsNonRoot: true }, containers: [{}] }")
    assert codes_of(checked(target, kubernetes="app.yaml")) == ["permission-denied"]


HELPER_THEN = "HEAP=$(java -cp /app/app.jar Absent 2>&1 || true)\n"


@real
@pytest.mark.parametrize(
    "before", ["set -u; echo $ABSENT", "set -e; test -f /absent", f"{HELPER_THEN}exec chroot --userspec=7:7 / true"]
)
def test_a_start_that_fails_never_passes(before):
    files = {"app/app.jar": app(), "start": script(f"{before}\nexec {' '.join(START)}")}
    target = image("image", image_builder.tools(), files, Cmd=["/start"])
    assert [codes_of(checked(target, static=static)) for static in (True, False)] == [["unknown-command"]] * 2


@real
@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parent / "start_scripts").iterdir()), ids=lambda path: path.stem
)
def test_the_shapes_of_common_start_scripts(path):
    """A script's second line says whether it can be read without running it."""
    text = path.read_bytes()
    files = {"app/lib/app.jar": app(), "app/bin/start": Owned(text, 0o755, 0)}
    command = [
        "/app/bin/start",
        *(["sh", "-c", "java $JAVA_OPTS -cp '/app/lib/*' " + DEMO] if b'exec "$@"' in text else []),
    ]
    target = image("image", image_builder.tools(), files, Cmd=command)
    for static in (True, False):
        is_known = not static or b"# readable" in text
        results = [
            codes_of(checked(target, static=static, env=f"JAVA_OPTS=-Djava.io.tmpdir={each}"))
            for each in ("/tmp", "/absent")
        ]
        assert results == ([[], ["cannot-extract"]] if is_known else [["unknown-command"]] * 2)
