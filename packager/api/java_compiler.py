"""Compiles an API and its Javadoc. One JDK is downloaded for that, so the user needs none, and gets the same bytes."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from packager.compiler.programs import program_in
from packager.conda.solver import Solver
from packager.errors import PackagerError
from packager.files import cache, disk
from packager.recipes.keys import Source
from packager.recipes.products import recipe_of_packages
from packager.sandbox.child import run_child
from packager.sandbox.runner import clean_environment
from packager.sources import tools
from packager.support.parallel import run_all
from packager.systems.platforms import host_platform

JDK = "openjdk 24.0.2"
WITH_THE_JDK = "libzlib"
_WANTED = ("*lib/jvm/bin/*", "*lib/jvm/conf/*", "*lib/jvm/lib/*", "*lib/jvm/legal/jdk.javadoc/*", "lib/libz.*")
_SHARED_OPTIONS = ("--release", "22", "-encoding", "UTF-8", "-cp", "loader", "-d")
_QUICK_START = ("-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-J-Duser.language=en")
_JAVAC = ("-g", "-parameters", "-proc:none", "-Xlint:all,-restricted", "-Werror")
_JAVADOC = (
    "-quiet",
    "-notimestamp",
    "-Xdoclint:none",
    "--no-fonts",
    "-nohelp",
    "-notree",
    "-noindex",
    "-nodeprecatedlist",
)
_TEXTS = (".html", ".css", ".js", ".md", "-list", "LICENSE", "INFO", "EXCEPTION")
TIMEOUT = 1800

Files = dict[str, bytes]


def _jdk() -> Path:
    sources = cache.recall(JDK, list[Source])
    if sources is None:
        solver = Solver(recipe_of_packages("jdk", [JDK, WITH_THE_JDK], host_platform()), with_new_index=False)
        sources = [Source(conda=each.conda, sha256=each.sha256, provides=_WANTED) for each in solver.newest_builds()]
        cache.remember(JDK, sources)
    return next(tools.install("jdk-for-apis", sources).glob("**/lib/jvm"))


def compiled(sources: Mapping[str, str], loader: Iterable[tuple[str, bytes]]) -> tuple[Files, Files]:
    """Returns the classes and the Javadoc's pages, by their paths."""
    jdk = _jdk()
    with cache.scratch() as work:
        for name, data in (
            *((f"loader/{name}", data) for name, data in loader),
            *((f"src/{name}", text.encode()) for name, text in sources.items()),
        ):
            (work / name).parent.mkdir(parents=True, exist_ok=True)
            (work / name).write_bytes(data)
        (work / "sources").write_text("".join(f"src/{name}\n" for name in sources))

        def run(tool: tuple[str, tuple[str, ...]]) -> Files:
            name, options = tool
            program = str(program_in(jdk, f"bin/{name}"))
            command = [program, *_QUICK_START, *options, *_SHARED_OPTIONS, name, "@sources"]
            status, output = run_child(command, clean_environment(work), work, TIMEOUT)
            if status != 0:
                fix = "Leave the name that it shows out with `api_leave_out`, and report this."
                raise PackagerError(f"{name} refuses the generated API: {' '.join(output.split())[:600]}", fix)
            return {file: (work / name / file).read_bytes() for file in disk.walk(work / name)}

        classes, pages = run_all(run, [("javac", _JAVAC), ("javadoc", _JAVADOC)])
    # On Windows, javadoc ends its lines with CRLF.
    return classes, {
        name: data.replace(b"\r\n", b"\n") if name.endswith(_TEXTS) else data for name, data in pages.items()
    }
