"""A JDK for this machine, and its compiler. Classes are compiled here, whichever JVM then runs them."""

import os
import re
import shutil
from collections.abc import Container, Sequence
from pathlib import Path

from packager.errors import PackagerError
from packager.files import cache, disk
from packager.jvm.application import class_path_entries
from packager.recipes.recipe import Smoke
from packager.sandbox.child import end_of, run_child
from packager.sandbox.runner import SETUP_TIMEOUT, NoRunnerError, clean_environment, pinned_tool
from packager.sources import tools
from packager.systems.platforms import Platform, host_platform, parse_platform

# Bytecode for Java 8, in words that JDK 8 knows too.
JAVAC_OPTIONS = ("-source", "8", "-target", "8", "-nowarn", "-Xlint:-options", "-proc:none", "-encoding", "UTF-8")


def _jdk_of(java: str, platform: Platform, work: Path) -> Path | None:
    """It suits if it has a compiler and is built for this machine."""
    key = ("jdk of", java, Path(java).resolve(), Path(java).stat().st_mtime_ns)
    settings = cache.recall(key, dict[str, str])
    if not settings or not Path(settings.get("java.home", "?")).is_dir():
        _, output = run_child([java, "-XshowSettings:properties", "-version"], clean_environment(work), work, 60)
        settings = dict(re.findall(r"^\s*(java\.home|os\.arch) = (.*?)\s*$", output, re.MULTILINE))
        cache.remember(key, settings)
    jdk = Path(settings.get("java.home", "").removesuffix("jre"))
    built_for = parse_platform(f"{platform.os}-{settings.get('os.arch')}")
    return jdk if built_for == platform and shutil.which("javac", path=jdk / "bin") else None


def native_jdk(work: Path) -> Path:
    """Returns the user's JDK, or else a pinned one."""
    platform, home = host_platform(), os.environ.get("JAVA_HOME")
    for java in (home and shutil.which("java", path=Path(home, "bin")), shutil.which("java")):
        if java and (jdk := _jdk_of(java, platform, work)):
            return jdk
    if f"jdk-{platform.system}" not in tools.pinned_tools():
        raise NoRunnerError(f"No JDK was found, and none is pinned for {platform.system}. Install one, 8 or later.")
    return next(pinned_tool(f"jdk-{platform.system}").glob("**/jvm"))


def linked_classpath(entries: Sequence[Path], work: Path, to_copy: Container[Path] = ()) -> list[str]:
    """Links the entries into `work`, so that no user's path has to pass through a command line."""
    folder = work / f"classpath-{os.urandom(4).hex()}"
    folder.mkdir()
    names = [f"{index}.jar" if entry.is_file() else str(index) for index, entry in enumerate(entries)]
    for entry, name in zip(entries, names, strict=True):
        if os.name != "nt" and entry not in to_copy:  # on Windows, making a symbolic link takes a privilege
            (folder / name).symlink_to(entry.absolute())
        elif entry.is_file():
            shutil.copyfile(entry, folder / name)
        else:
            shutil.copytree(entry, folder / name)
    return [f"{folder.name}/{name}" for name in names]


def _run_javac(sources: Sequence[Path], classpath: Sequence[Path], work: Path) -> dict[str, bytes]:
    jdk = native_jdk(work)
    with cache.scratch() as folder:
        (folder / "classes").mkdir()
        for source in sources:
            shutil.copyfile(source, folder / source.name)
        path = os.pathsep.join(linked_classpath(classpath, folder)) or "classes"
        command = [str(jdk / "bin" / "javac"), *JAVAC_OPTIONS, "-cp", path, "-d", "classes", *(s.name for s in sources)]
        status, output = run_child(command, clean_environment(folder), folder, SETUP_TIMEOUT)
        if status != 0:
            raise PackagerError(f"does not compile with {jdk}: {end_of(output)}", "Correct it.", file=sources[0])
        return {name: (folder / "classes" / name).read_bytes() for name in disk.walk(folder / "classes")}


def compile_java(sources: Sequence[Path], classpath: Sequence[Path], work: Path, into: Path) -> None:
    files = [file for entry in classpath for file in ([entry / name for name in disk.walk(entry)] or [entry])]
    key = ("classes", [source.read_bytes() for source in sources], list(map(disk.stamp, files)))
    classes = cache.recall(key, dict[str, bytes])
    if classes is None:
        classes = _run_javac(sources, classpath, work)
        cache.remember(key, classes)
    for name, data in classes.items():
        (into / name).parent.mkdir(parents=True, exist_ok=True)
        (into / name).write_bytes(data)


def resolve_classpath(smoke: Smoke, work: Path) -> list[Path]:
    """Pinned jars are downloaded, and `.java` files are compiled against the other entries."""
    paths = [path for entry in smoke.classpath for path in class_path_entries(entry, work)]
    sources = [path for path in paths if path.suffix == ".java"]
    compiled = [path for path in paths if path not in sources]
    if not sources:
        return compiled
    compile_java(sources, compiled, work, into=work / "smoke")
    return [work / "smoke", *compiled]
