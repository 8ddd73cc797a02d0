"""The generated loader that takes a bundle from the class path."""

import os
import re
import shutil
import subprocess
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

import pytest

import hello
import packager
from helpers import contents, need, output_of, unavailable, with_mounts
from jvms import SOURCES, compile_java, jar_of, jdk, jvm, maven
from pinned import pinned_file

MAIN = "com.example.Hello"
NOBODY = 65534


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hello")
    with chdir(folder):
        recipe = hello.write_product("linux-cpu", "win-cpu", padding=2 << 20)
        assert packager.make_bundles(recipe=recipe, all_platforms=True, static=True, jar=True).ok
        jar_of("jars/app.jar", "classes")
        shutil.copy(next(Path("dist").rglob("hello-native-cpu-1.0.0.jar")), "jars/native.jar")
    return folder


@pytest.fixture(autouse=True)
def _jars(built, tmp_path):
    shutil.copytree(built / "jars", tmp_path, dirs_exist_ok=True)


def java(*options, start=("-cp", "app.jar:native.jar", MAIN), program="java", prefix=(), **settings):
    """Its home and its temporary folder are ./home and ./tmp, unless the options say otherwise."""
    for name in ("home", "tmp"):
        Path(name).mkdir(exist_ok=True)
    folders = [f"-Duser.home={Path.cwd()}/home", f"-Djava.io.tmpdir={Path.cwd()}/tmp", "-XX:-UsePerfData"]
    command = [*prefix, need(program), *folders, *options, *start]
    done = subprocess.run(
        command, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True, check=False, **settings
    )
    return done.stdout + done.stderr


def folder_in(output):
    match = re.fullmatch(r"count 1 in (.*)\n", output)
    assert match, output
    return Path(match[1])


def test_it_is_java_8_bytecode_and_uses_a_private_folder(built):
    assert (built / "classes/com/example/NativeLoader.class").read_bytes()[6:8] == (52).to_bytes(2)
    root = Path("home/.cache/packager-natives").absolute()
    assert folder_in(java()).is_relative_to(root)
    assert root.stat().st_mode & 0o777 == 0o700


@pytest.mark.real
def test_jdk_25_warns_unless_native_access_is_enabled():
    program = jdk(25) / "bin/java"
    assert "--enable-native-access" in java(program=program)
    assert folder_in(java("--enable-native-access=ALL-UNNAMED", program=program))


def test_from_the_module_path(built):
    Path("module-info.java").write_text("module hello.app {}")
    sources = ["module-info.java", built / "Hello.java", built / "NativeLoader.java"]
    subprocess.run([need("javac"), "-d", "module", *sources], check=True)
    start = ["--module-path", "module:native.jar", "--module", f"hello.app/{MAIN}"]
    assert folder_in(java(start=start))
    assert folder_in(java("--add-modules=ALL-MODULE-PATH", start=start))


@pytest.mark.real
def test_from_a_jar_that_maven_has_shaded(built):
    shutil.copytree(built / "classes", "target/classes")
    Path("pom.xml").write_text(f"""<project><modelVersion>4.0.0</modelVersion>
        <groupId>a</groupId><artifactId>shaded</artifactId><version>1</version>
        <repositories><repository><id>dist</id><url>{(built / "dist/maven").as_uri()}</url></repository></repositories>
        <dependencies><dependency><groupId>com.acme</groupId><artifactId>hello-native-cpu</artifactId>
        <version>1.0.0</version></dependency></dependencies>
        <build><plugins><plugin><artifactId>maven-shade-plugin</artifactId><version>3.6.0</version><configuration>
        <relocations><relocation><pattern>com.example.NativeLoader</pattern><shadedPattern>com.example.Moved</shadedPattern>
        </relocation></relocations></configuration></plugin></plugins></build></project>""")
    maven("jar:jar", "shade:shade")
    assert b"com/example/Moved.class" in Path("target/shaded-1.jar").read_bytes()
    assert folder_in(java(start=["-cp", "target/shaded-1.jar", MAIN]))


@pytest.mark.real
def test_from_a_spring_boot_jar(built):
    manifest = f"Main-Class: org.springframework.boot.loader.launch.JarLauncher\nStart-Class: {MAIN}\n"
    with zipfile.ZipFile("boot.jar", "w") as jar, zipfile.ZipFile(pinned_file("spring-boot-loader")) as loader:
        jar.writestr("META-INF/MANIFEST.MF", manifest)
        for name in loader.namelist():
            if name.startswith(("org/", "META-INF/services/")):
                jar.writestr(name, loader.read(name))
        for name in ("app.jar", "native.jar"):
            jar.write(name, f"BOOT-INF/lib/{name}")
    assert folder_in(java(start=["-jar", "boot.jar"]))


@pytest.mark.slow
@pytest.mark.parametrize("os_name", ["linux", "win"])
def test_each_class_loader_gets_a_library_of_its_own(os_name):
    compile_java(SOURCES / "Redeploy.java")
    with jvm(os_name) as run:
        status, output = run("Redeploy", "app.jar", "native.jar", options=["-Dcom.example.cache=cache"])
    assert (status, len(set(re.findall(r"count 1 in (.*)", output)))) == (0, 3), output


def test_eight_jvms_at_once():
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: folder_in(java()), range(8)))) == 1


@pytest.mark.parametrize("damage", ["changed", "truncated", "deleted"])
def test_a_damaged_file_is_fixed(damage):
    folder = folder_in(java())
    good, path = contents(folder), folder / "libone.so"
    times = path.stat()
    if damage == "deleted":
        path.unlink()
    else:
        path.write_bytes(good["libone.so"][:-1] + (b"?" if damage == "changed" else b""))
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert folder_in(java()) == folder
    assert contents(folder) == good


def test_a_warm_start_hashes_nothing_unless_it_is_asked_to():
    folder_in(java())
    assert "sun.security.provider.SHA2" not in java("-verbose:class")
    assert "sun.security.provider.SHA2" in java("-verbose:class", "-Dcom.example.verify=true")


def test_a_read_only_home_leads_to_the_temporary_folder():
    output = java(prefix=with_mounts("mount -t tmpfs -o ro none home"))
    assert folder_in(output).is_relative_to(Path("tmp").absolute())


def test_a_noexec_temporary_folder_is_skipped_or_named():
    mounts = with_mounts(
        "mount -t tmpfs -o ro none home", "mount -t tmpfs -o noexec none tmp", "mount -t tmpfs none /var/tmp"
    )
    assert folder_in(java(prefix=mounts)).is_relative_to("/var/tmp")
    assert "it is mounted noexec" in java("-Dcom.example.cache=tmp", prefix=mounts)


@pytest.mark.parametrize("flaw", ["writable by others", "owned by another", "a link to another's"])
def test_a_folder_that_another_user_could_have_prepared_is_not_used(flaw):
    root = Path("home/.cache/packager-natives").absolute()
    assert folder_in(java()).is_relative_to(root)
    if flaw == "writable by others":
        root.chmod(0o777)
    elif os.geteuid() != 0:
        unavailable("only root can give a folder away")
    else:
        os.chown(root, NOBODY, NOBODY)
    if flaw == "a link to another's":
        root.symlink_to(root.rename(Path(tempfile.mkdtemp(dir="."), "theirs").absolute()))
    assert folder_in(java()).is_relative_to(Path("tmp").absolute())


def test_a_home_that_the_locale_cannot_spell_is_skipped():
    home = Path("家").absolute()
    home.mkdir()
    assert folder_in(java(f"-Duser.home={home}")).is_relative_to(Path("tmp").absolute())
    assert "LC_ALL=C.UTF-8" in java(f"-Dcom.example.cache={home}")


def test_an_interrupted_thread_loads_and_stays_interrupted():
    Path("Interrupted.java").write_text(f"""public class Interrupted {{
        public static void main(String[] args) throws Exception {{
            Thread.currentThread().interrupt();
            {MAIN}.main(args);
            if (!Thread.interrupted()) throw new AssertionError();
        }} }}""")
    compile_java("Interrupted.java", class_path=["app.jar"])
    assert folder_in(java(start=["-cp", "classes:app.jar:native.jar", "Interrupted"]))


def test_any_number_of_users_with_no_passwd_entry():
    if os.geteuid() != 0:
        unavailable("only root can become another user")
    Path.cwd().chmod(0o755)
    start = f"{need('java')} -XX:-UsePerfData -cp app.jar:native.jar {MAIN}"
    script = "mount --bind . /mnt; cd /mnt; for each in /tmp /var/tmp /dev/shm; do mount -t tmpfs none $each; done; "
    script += (
        f"for user in 54321 54322 54323 54324; do setpriv --reuid=$user --regid=$user --clear-groups {start}; done"
    )
    output = output_of(need("unshare"), "--mount", "sh", "-ec", script, env={"PATH": os.environ["PATH"]})
    assert len(set(re.findall(r"count 1 in (/tmp/.*)", output))) == 4


def test_an_unsupported_platform_is_named_before_anything_is_written():
    output = java("-Dos.arch=riscv64")
    assert "There is no bundle for cpu-linux-riscv64" in output
    assert "[cpu-linux-x86_64, cpu-win-x86_64]" in output
    assert contents("home") == contents("tmp") == {}


def test_musl_is_named_before_anything_is_written():
    """No JVM for musl is to be had, so this one has a file of the name of musl's loader mapped."""
    shutil.copy(next(Path(need("java")).resolve().parents[1].rglob("libjsig.so")), "ld-musl-x86_64.so.1")
    output = java(prefix=["env", f"LD_PRELOAD={Path.cwd()}/ld-musl-x86_64.so.1"])
    assert "There is no bundle for cpu-linux-musl-x86_64. This system has musl" in output
    assert contents("home") == contents("tmp") == {}


def test_a_jar_that_a_build_has_filtered_is_named():
    with zipfile.ZipFile("native.jar") as jar:
        files = {name: jar.read(name).decode(errors="replace").encode() for name in jar.namelist()}
    jar_of("native.jar", files=files)
    assert "neither drops nor filters it" in java()
