"""The benchmark's rows for the generated loaders and for applications."""

import os
import zipfile
from collections.abc import Iterator
from pathlib import Path

from measuring import Row, curl_and_gunzip, in_turn, measure, run, serving

SHORT_ROUNDS = 15
JAVACPP = ("javacpp", "javacpp-linux", "openblas", "openblas-linux")
APPLICATION = (
    "sqlite",
    "zstd",
    "lz4",
    "snappy",
    "rocksdb",
    "onnxruntime",
    "tokenizers",
    "epoll",
    "epoll-classes",
    "netty-unix",
    "netty-transport",
    "netty-buffer",
    "netty-common",
    "djl-api-0-36",
    "gson",
    "slf4j",
)
WITH_MANY_PLATFORMS = (
    "tools.aqua:z3-turnkey:4.14.1",
    "org.duckdb:duckdb_jdbc:1.5.6.0",
    "com.caoccao.javet:swc4j:2.0.0",
    "org.conscrypt:conscrypt-openjdk-uber:2.5.2",
)
OPENBLAS_PRODUCT = """name = "openblas"
version = "0.3.28"
license = "BSD-3-Clause"
main = ["libjniopenblas.so"]
maven = {{ group = "org.example" }}
platforms.linux-cpu.path = "{jar}"
"""


def _compile(class_path: str = ".", **statements: str) -> None:
    """A class for each statement, and the loaders under ./src, into ./classes."""
    for name, statement in statements.items():
        Path(f"src/{name}.java").write_text(
            f"class {name} {{ public static void main(String[] args) {{ {statement}; }} }}"
        )
    run(f"javac -cp {class_path} -d classes $(find src -name '*.java') && rm -r src")


def downloading_loader() -> Iterator[Row]:
    run("packager bundle --static --platform linux-cpu --version 3.3.1 --out paddle")
    with serving("paddle") as url:
        run(f"packager loader --package paddle --url {url} --dist paddle --out src")
        _compile(Paddle="paddle.NativeLoader.load()", Bare="System.load(args[0])")
        ours = "java -cp classes -Dpaddle.cache=cache Paddle"
        cold = in_turn(ours, curl_and_gunzip(f"{url}/paddlepaddle-3.3.1"), "rm -rf cache got")
        run(ours)
    yield Row("Downloading loader, cold, linux-cpu 3.3.1", cold[0], "`curl \\| gunzip`", cold[1], 0.6)
    main = next(Path("cache").rglob("libpaddle_inference.so")).absolute()
    warm = in_turn(ours, f"java -cp classes Bare {main}", rounds=SHORT_ROUNDS)
    yield Row("The same, warm", warm[0], "a bare `System.load`", warm[1], 1.2)
    run("rm -rf paddle cache got")


def class_path_loader() -> Iterator[Row]:
    from pinned import pinned_file

    jars = [str(pinned_file(name)) for name in JAVACPP]
    Path("openblas.toml").write_text(OPENBLAS_PRODUCT.format(jar=jars[-1]))
    run("packager bundle --recipe openblas.toml --all --static --jar --out openblas")
    run("packager loader --package blas --product openblas --out src")
    load_with_javacpp = "org.bytedeco.javacpp.Loader.load(org.bytedeco.openblas.global.openblas.class)"
    _compile(os.pathsep.join(jars), Blas="blas.NativeLoader.load()", JavaCpp=load_with_javacpp)
    # The library's JNI_OnLoad needs JavaCPP's classes either way.
    our_path = os.pathsep.join(["classes", jars[0], jars[2], str(next(Path("openblas").rglob("*-linux-x86_64.jar")))])
    ours = f"java -cp {our_path} -Dblas.cache=cache -Dorg.bytedeco.javacpp.loadLibraries=false Blas"
    theirs = f"java -cp {os.pathsep.join(['classes', *jars])} -Dorg.bytedeco.javacpp.cachedir=javacpp JavaCpp"
    cold = in_turn(ours, theirs, "rm -rf cache javacpp", SHORT_ROUNDS)
    yield Row("Class-path loader, cold, OpenBLAS", cold[0], "JavaCPP's loader", cold[1], 1)
    run(ours)
    warm = in_turn(ours, theirs, rounds=SHORT_ROUNDS)
    yield Row("The same, warm", warm[0], "JavaCPP's loader", warm[1], 1)


def application() -> Iterator[Row]:
    from pinned import pinned_file

    with zipfile.ZipFile("app.jar", "w") as boot_jar:
        for path in map(pinned_file, APPLICATION):
            boot_jar.write(path, f"BOOT-INF/lib/{path.name}")
    check = "packager verify-load --static app.jar"
    unzip = "unzip -q app.jar -d app; for jar in app/BOOT-INF/lib/*.jar; do unzip -qo $jar -d ${jar%.jar}; done"
    ours, theirs = in_turn(check, unzip, "rm -rf app")
    size = f"{Path('app.jar').stat().st_size / 1e6:,.0f} MB"
    yield Row(f"Static `verify-load`, a Spring Boot jar of {size}", ours, "`unzip`, with its jars", theirs, 0.25)
    yield Row("Its memory", measure(check, rounds=1).megabytes, "limit", 400, 1, "MB")


def many_jars() -> Iterator[Row]:
    Path("one.c").write_text("int Java_nTHIS_A_f(void) { return 1; }")
    run("cc -shared -fPIC one.c -o one.so && mkdir few many")
    template = Path("one.so").read_bytes()
    for folder, count in (("few", 20), ("many", 200)):
        for number in range(count):
            with zipfile.ZipFile(f"{folder}/{number}.jar", "w") as jar:
                jar.writestr(f"{number}/libdemo.so", template.replace(b"nTHIS", b"n%04d" % number))
    check = "packager verify-load --require loaded"
    run(f"{check} few")
    many, few = in_turn(f"{check} many", f"{check} few")
    yield Row("Load test of 200 small native jars", many, "that of 20", few, 3)


def spark() -> Iterator[Row]:
    from corpus import artifacts, class_path_of

    (artifact,) = (each for each in artifacts() if each.name.startswith("spark-sql"))
    jars = class_path_of(artifact)
    Path("spark.args").write_text(f"-cp {os.pathsep.join(map(str, jars))}")
    check = "packager verify-load --static --system debian-12 @spark.args"
    unzip = "; ".join(f"unzip -qo {jar} -d spark/{number}" for number, jar in enumerate(jars))
    ours, theirs = in_turn(check, f"mkdir spark; {unzip}", "rm -rf spark")
    yield Row(f"Static `verify-load`, spark-sql's {len(jars)} jars", ours, "`unzip`", theirs, 0.3)
    yield Row("Memory of its largest process", measure(check, rounds=1).megabytes, "limit", 400, 1, "MB")


def jars_with_many_platforms() -> Iterator[Row]:
    from corpus import Artifact, class_path_of

    jars = [jar for name in WITH_MANY_PLATFORMS for jar in class_path_of(Artifact(name, why=""))]
    check = f"packager verify-load --static --system debian-12 {' '.join(map(str, jars))} || [ $? = 3 ]"
    unzip = "; ".join(f"unzip -qo {jar} -d four/{number}" for number, jar in enumerate(jars))
    ours, theirs = in_turn(check, f"mkdir four; {unzip}", "rm -rf four")
    yield Row("Static `verify-load`, the jars of Z3, DuckDB, swc4j and Conscrypt", ours, "`unzip`", theirs, 0.15)
