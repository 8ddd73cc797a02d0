"""The rows of the benchmark for whole packages. They need micromamba."""

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from environment import ROOT
from measuring import Row, in_turn, measure, run

PRODUCT = 'name = "{0}"\nmaven = {{ group = "b" }}\npackages = ["{1}"]\n{2}\n[platforms.linux-cpu]\n'
SHORT_ROUNDS = 31
DATA_FILES = 5000
SMALL_FILES = 9000
PROGRAMS = """
class Ours {
    public static void main(String[] names) throws Exception { Class.forName(names[0]).getMethod("load").invoke(null); }
}
class Bare { public static void main(String[] paths) { for (String path : paths) System.load(path); } }
"""


def _bundling(name: str, spec: str, keys: str = "") -> str:
    Path(f"{name}.toml").write_text(PRODUCT.format(name, spec, keys))
    command = f"packager bundle --recipe {name}.toml --static --jar --out {name}"
    run(command)  # also fills the cache
    return command


def _jar(name: str) -> Path:
    return next(Path(name).rglob("*-linux-x86_64.jar"))


def packages() -> Iterator[Row]:
    micromamba = shutil.which("micromamba") or sys.exit("Install micromamba first.")
    ours = _bundling("proj", "proj")
    theirs = f"{micromamba} create -q -y -p $PWD/prefix -c conda-forge proj; conda-pack -q -p prefix -o prefix.tar.gz"
    run(theirs)
    first, baseline = in_turn(ours, theirs, "rm -rf proj prefix prefix.tar.gz")
    yield Row("`bundle --static --jar` of PROJ", first, "`micromamba create` and `conda-pack`", baseline, 0.8)
    run(ours)
    yield Row("The same again, nothing changed", measure(ours).seconds, "the first run", first, 0.15)
    size = _jar("proj").stat().st_size / 1e6
    yield Row("Its jar", size, "theirs", Path("prefix.tar.gz").stat().st_size / 1e6, 0.54, "MB")
    shutil.copy(ROOT / "examples/ocr/packager.toml", "ocr.toml")
    run("packager bundle --recipe ocr.toml --static --jar --out ocr")
    yield Row("Tesseract's jar, with English", _jar("ocr").stat().st_size / 1e6, "limit", 30, 1, "MB")
    memory = measure(_bundling("ffmpeg", "ffmpeg"), "rm -rf ffmpeg", 1).megabytes
    yield Row("Memory of `bundle`, FFmpeg", memory, "limit", 1000, 1, "MB")


def _loading(name: str) -> str:
    return f"XDG_CACHE_HOME=$PWD/natives java -cp classes:{_jar(name)} Ours b.{name}.NativeLoader"


def package_loader() -> Iterator[Row]:
    _bundling("proj", "proj")
    Path("Programs.java").write_text(PROGRAMS)
    run("javac -d classes Programs.java")
    loads = json.loads(next(Path("proj").rglob("manifest.json")).read_text())["loads"]
    paths = " ".join(f"$PWD/unzipped/META-INF/packager/b.proj/cpu-linux-x86_64/{path}" for path in loads)
    ours, bare = _loading("proj"), f"java -cp classes Bare {paths}"
    cold = in_turn(ours, f"unzip -q {_jar('proj')} -d unzipped; {bare}", "rm -rf natives unzipped", 9)
    yield Row("PROJ's loader, cold", cold[0], "`unzip` and bare `System.load` calls", cold[1], 0.8)
    warm = in_turn(ours, bare, rounds=SHORT_ROUNDS)
    yield Row("The same, warm", warm[0] * 1000, "bare `System.load` calls", warm[1] * 1000, None, "ms")
    for number in range(DATA_FILES):
        path = Path(f"files/share/data/{number % 50}/{number}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(number))
    keys = 'version = "1"\ndata = ["share/proj", "share/data"]'
    Path("many.toml").write_text(PRODUCT.format("many", "proj", keys) + 'path = "files"')
    run("packager bundle --recipe many.toml --static --jar --out many")
    run(_loading("many"))
    many = in_turn(_loading("many"), ours, rounds=SHORT_ROUNDS)
    yield Row(
        f"The same, with {DATA_FILES:,} more data files", many[0] * 1000, "without them", many[1] * 1000, 1.25, "ms"
    )


def small_files() -> Iterator[Row]:
    Path("small-files/lib").mkdir(parents=True)
    run("echo 'int f(void) { return 0; }' | cc -shared -fPIC -xc - -o small-files/lib/libsmall.so")
    for number in range(SMALL_FILES):
        path = Path(f"small-files/share/data/{number % 50}/{number}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{number}\n" * 50)
    keys = 'version = "1"\nlicense = "MIT"\nlibraries = ["small"]\ndata = ["share/data"]'
    Path("small.toml").write_text(f'name = "small"\n{keys}\n[platforms.linux-cpu]\npath = "small-files"')
    command = "packager bundle --recipe small.toml --static --jar-group b --out small-dist"
    cost = measure(command, "rm -rf small-dist", 3)
    yield Row(f"CPU time of a bundle of {SMALL_FILES:,} small data files", cost.cpu_seconds, "limit", 6, 1)
