"""The benchmark's rows for compiling C, and for generated Java APIs."""

import json
import os
import shlex
import shutil
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

from environment import ROOT
from measuring import Row, in_turn, measure, run

FUNCTIONS = 2000
START_ROUNDS = 31
PRODUCT = 'name = "{}"\nversion = "1"\nlicense = "MIT"\nmaven = {{ group = "b" }}\n{}\n[platforms.linux-cpu]\n'
JAVA_LIBRARIES = ("org.openjdk.jmh:jmh-generator-annprocess:1.37", "net.java.dev.jna:jna:5.18.1")
LZ4_PATH = "pool/main/l/lz4/lz4_1.9.4.orig.tar.gz"
LZ4_HASH = "0b0e3aa07c8c063ddf40b082bdf7e37a1562bda40a0ff5272957f3e987e0e54b"
LZ4_USER = """#include <stdio.h>
#include "lz4hc.h"
static char text[1 << 23], packed[1 << 24];
int main(void) {
    int size = fread(text, 1, sizeof text, stdin), length = 0;
    for (int round = 0; round < 40; round++) {
        length = round % 10 ? LZ4_compress_default(text, packed, size, sizeof packed)
                            : LZ4_compress_HC(text, packed, size, sizeof packed, 6);
        if (LZ4_decompress_safe(packed, text, length, size) != size) return 1;
    }
    return size == 0;
}
"""


def _bare_compiler_calls(product_file: Path) -> str:
    """Returns one call of the cross compiler for each platform, as a script would make them."""
    from packager.compiler.prefix import prefix_of
    from packager.compiler.toolchain import Toolchain
    from packager.conda.lock import read_lock
    from packager.recipes.products import load_recipe

    toolchain = Toolchain()
    lines = [f"export ZIG_GLOBAL_CACHE_DIR={toolchain.environment['ZIG_GLOBAL_CACHE_DIR']}"]
    for solution in read_lock(product_file.with_name("packager.lock")):
        recipe = load_recipe(product_file, solution.platform)
        prefix = prefix_of(recipe, solution.packages)
        assert prefix
        options = ["-O2", "-fPIC", "-shared", "-s", f"-I{toolchain.jni_headers}", f"-I{prefix.folder}/include"]
        files = ["squash/src/main/c/squash.c", *map(str, prefix.libraries_of(recipe)), "-o", f"bare-{recipe.platform}"]
        lines.append(shlex.join([*toolchain.command(recipe, is_cpp=False), *options, *files]))
    return "\n".join(lines)


def compiling() -> Iterator[Row]:
    shutil.copytree(ROOT / "examples/squash", "squash")
    run("packager loader --package com.acme --product squash --out squash/src/main/java")
    run("javac -d squash/target/classes squash/src/main/java/com/acme/*.java")
    ours = "packager bundle --recipe squash/packager.toml --all --static --jar --out squash/dist"
    run(ours)
    change = 'echo "int changed_$(date +%s%N);" >> squash/src/main/c/squash.c'
    changed, bare = in_turn(ours, _bare_compiler_calls(Path("squash/packager.toml").absolute()), change)
    yield Row("`examples/squash` to jars for five platforms, after a change", changed, "the compiler calls", bare, None)
    run(ours)
    yield Row("The same again, nothing changed", measure(ours).seconds, "limit", 1, 1)


def compiled_code() -> Iterator[Row]:
    from packager.recipes.keys import Source
    from packager.sources import debian, download

    mirror = debian.mirror() or sys.exit("This row takes LZ4's source from Debian, so it needs apt.")
    with tarfile.open(download.cached(Source(url=f"{mirror.rstrip('/')}/{LZ4_PATH}", sha256=LZ4_HASH))) as archive:
        archive.extractall(filter="data")
    Path("lz4.toml").write_text(PRODUCT.format("lz4", 'compile = ["lz4-1.9.4/lib/lz4*.c", "lz4-1.9.4/lib/xxhash.c"]'))
    Path("user.c").write_text(LZ4_USER)
    run("packager bundle --recipe lz4.toml --static --out lz4")
    run("packager fetch lz4 --product lz4 --version 1 --cache-dir lz4-cache")
    run(f"cc -O2 -Ilz4-1.9.4/lib user.c $PWD/{next(Path('lz4-cache').rglob('liblz4*.so'))} -o ours")
    run("gcc -O2 -fPIC -shared lz4-1.9.4/lib/*.c -o libgcc_lz4.so")
    run("cc -O2 -Ilz4-1.9.4/lib user.c $PWD/libgcc_lz4.so -o theirs")
    run("find lz4-1.9.4 -type f | sort | xargs cat > text")
    folder = next(Path("lz4-cache").rglob("liblz4*.so")).parent
    ours, theirs = in_turn(f"LD_LIBRARY_PATH={folder} ./ours < text", "./theirs < text", rounds=9)
    yield Row("LZ4 at work, as `compile` builds it", ours, "as `gcc -O2` does", theirs, 1.1)


def _wide_library() -> list[Path]:
    """Returns the jars of a library with many functions. Its API has a callback, as most do."""
    functions = [f"long f{number}(long first, int second)" for number in range(FUNCTIONS)]
    functions.append("long each(int (*step)(int), long first, int second)")
    Path("wide.h").write_text("".join(f"{each};\n" for each in functions))
    Path("wide.c").write_text("".join(f"{each} {{ return first + second; }}\n" for each in functions))
    keys = 'compile = ["wide.c"]\nheaders = ["wide.h"]\n[platforms.win-cpu]'
    Path("wide.toml").write_text(PRODUCT.format("wide", keys))
    run("packager bundle --recipe wide.toml --all --static --jar --out wide")
    return [next(Path("wide").rglob(f"wide-{kind}-1.jar")) for kind in ("api", "native-cpu")]


def api_calls() -> Iterator[Row]:
    from corpus import Artifact, class_path_of
    from packager.sources import tools
    from pinned import PINS

    jdk = tools.install("jdk-linux", [PINS["jdk-25"]]) / "lib/jvm/bin"
    libraries = [jar for name in JAVA_LIBRARIES for jar in class_path_of(Artifact(name, why=""))]
    class_path = os.pathsep.join(map(str, ["calls", *_wide_library(), *libraries]))
    run(f"{jdk}/javac -proc:full -cp {class_path} -d calls {ROOT / 'scripts/java/TimeCalls.java'}")
    java = f"XDG_CACHE_HOME=$PWD/natives {jdk}/java --enable-native-access=ALL-UNNAMED -cp {class_path}"
    run(f"{java} org.openjdk.jmh.Main -rf json -rff calls.json")
    results = json.loads(Path("calls.json").read_text())
    times = {each["benchmark"].rpartition(".")[2]: each["primaryMetric"]["score"] for each in results}
    ours = times["generated"]
    yield Row("A small call through a generated API", ours, "a constant `MethodHandle`", times["byHand"], 1.1, "ns")
    yield Row("The same", ours, "a JNA interface", times["jna"], 0.2, "ns")
    starts = in_turn(f"{java} bench.TimeCalls generated", f"{java} bench.TimeCalls byHand", rounds=START_ROUNDS)
    job = f"JVM start to the first call, with {FUNCTIONS:,} functions"
    yield Row(job, starts[0] * 1000, "one hand-written call", starts[1] * 1000, 1.2, "ms")


def api_generation() -> Iterator[Row]:
    command = "packager bundle --package libarchive --static --jar-group b --out libarchive"
    run(f"{command} --api")
    with_api, without = in_turn(f"{command} --api", command, "rm -rf libarchive", rounds=3)
    yield Row("libarchive's jars for five platforms, with `--api`", with_api, "without it", without, None)
    yield Row("What `--api` adds", with_api - without, "limit", 8, 1)
