"""Measures packager beside the tools that it replaces, in one run on the same real files.

It needs Linux with what scripts/test.py installs, pigz, zip, unzip, curl, GNU time and micromamba, 15 GB of disk, and
35 minutes.
`--quick` leaves out the slow compression and the 2 GB CUDA bundle. Arguments such as `bundling` pick groups of rows.
It prints Markdown, and exits with 1 if a job has become slower than its limit.
"""

import compileall
import os
import shlex
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import benchmark_compiler
import benchmark_java
import benchmark_packages
import benchmark_paddle
import benchmark_service
from environment import FOLDER, ROOT, hand_over, prepare
from measuring import HEADER, Row, curl_and_gunzip, in_turn, measure, run, serving

PACKAGE = "fastdeploy/libs/third_libs/paddle_inference"
BUNDLE = f"packager bundle --static --platform win-cpu --from {PACKAGE} --version 2.4.9"


def megabytes(pattern: str) -> float:
    return sum(path.stat().st_size for path in Path().glob(pattern)) / 1e6


def wheel(platform: str) -> Path:
    from packager.recipes.products import builtin_recipe
    from packager.sources.download import cached

    return cached(builtin_recipe(platform).pin(None)[1])


def unpack_package() -> None:
    from pinned import pinned_file

    with zipfile.ZipFile(pinned_file("fastdeploy-win")) as archive:
        archive.extractall(members=[name for name in archive.namelist() if name.startswith(PACKAGE)])
    run(BUNDLE)  # also fills the download cache


def compressing_with(tool: str) -> str:
    return f"mkdir -p {tool}; for f in $(find {PACKAGE} -name '*.dll'); do {tool} -c $f > {tool}/${{f##*/}}.gz; done"


def bundling() -> Iterator[Row]:
    ours, pigz = in_turn(BUNDLE, compressing_with("pigz"), "rm -rf dist", rounds=7)
    yield Row("First `bundle --static --from`", ours, "`pigz`, which makes `.gz` only", pigz, 1)
    yield Row("The same", ours, "`gzip`", measure(compressing_with("gzip"), rounds=3).seconds, 0.6)
    yield Row("Its memory", measure(BUNDLE, "rm -rf dist", 1).megabytes, "limit", 1000, 1, "MB")
    for suffix, most in ((".gz", 1.03), (".zst", 0.79)):
        yield Row(f"Its `{suffix}`", megabytes(f"dist/**/*{suffix}"), "`gzip`", megabytes("gzip/*"), most, "MB")
    yield Row("The same again, nothing changed", measure(BUNDLE).seconds, "the first run", ours, 0.15)


def small() -> Iterator[Row]:
    gzip = measure(compressing_with("gzip"), rounds=3)
    ours = measure(f"{BUNDLE} --compression small --out small", "rm -rf small", rounds=1)
    yield Row("With `--compression small`", ours.seconds, "`gzip`", gzip.seconds, 4.5)
    yield Row("Its memory", ours.megabytes, "limit", 1000, 1, "MB")
    for suffix, most in ((".gz", None), (".zst", 0.665)):
        yield Row(f"Its `{suffix}`", megabytes(f"small/**/*{suffix}"), "`gzip`", megabytes("gzip/*"), most, "MB")


def cuda() -> Iterator[Row]:
    with zipfile.ZipFile(wheel("linux-cu102")) as archive:
        archive.extractall("cuda")
    big = measure("packager bundle --static --platform linux-cu102 --from cuda --out big", "rm -rf big", 2)
    run("packager fetch big --version 2.4.2 --platform linux-cu102 --cache-dir unpacked")
    big_rate = big.seconds / megabytes("unpacked/*/*/*") * 1000
    usual_rate = measure(BUNDLE, "rm -rf dist", 3).seconds / megabytes(f"{PACKAGE}/**/*.dll") * 1000
    yield Row("`bundle`, 2.3 GB of CUDA", big_rate, "the 190 MB package", usual_rate, 1, "s/GB")
    yield Row("Its memory", big.megabytes, "limit", 1000, 1, "MB")
    checked = measure("packager verify-load --static unpacked", rounds=1)
    yield Row("Memory of static `verify-load`, 2 GB library", checked.megabytes, "limit", 400, 1, "MB")
    run("rm -rf cuda big unpacked")


def verifying() -> Iterator[Row]:
    libraries = "--add-path $(find wheel -name '*.dll' -printf '%h\\n' | sort -u | head -1)"
    for platform, peer, options, most in (
        ("linux-cpu", "auditwheel", "", 0.05),
        ("win-cpu", "delvewheel", libraries, 1),
    ):
        with zipfile.ZipFile(wheel(platform)) as archive:
            archive.extractall("wheel", [name for name in archive.namelist() if name.endswith(".dll")])
        run(f"packager bundle --static --platform {platform} --out {platform}")
        run(f"packager fetch {platform} --version 3.3.1 --platform {platform} --cache-dir {platform}-cache")
        ours = measure(f"packager verify-load --static {platform}-cache")
        # Their status says whether the wheel meets a policy; the analysis has been done either way.
        theirs = measure(f"{peer} show {options} {shlex.quote(str(wheel(platform)))} || [ $? = 1 ]", rounds=1)
        yield Row(f"Static `verify-load`, {platform} 3.3.1", ours.seconds, f"`{peer} show`", theirs.seconds, most)


def fetching() -> Iterator[Row]:
    with serving("dist") as url:
        fetch = f"packager fetch {url} --version 2.4.9 --platform win-cpu --cache-dir got"
        ours, theirs = in_turn(fetch, curl_and_gunzip(f"{url}/paddlepaddle-2.4.9"), "rm -rf got")
    yield Row("Cold `fetch`, hashes checked", ours, "`curl \\| gunzip`", theirs, 0.7)


def publishing() -> Iterator[Row]:
    from minio_server import Minio

    with Minio(Path("minio").absolute()) as minio:
        os.environ.update(minio.settings())
        minio.client().create_bucket(Bucket="bench")
        tools = ("packager publish s3://bench/a", "aws s3 sync --quiet --exclude .packager.lock dist s3://bench/b")
        ours, theirs = (measure(tool, f"aws s3 rm --quiet --recursive {tool.split()[-1]}/").seconds for tool in tools)
        yield Row("`publish` to MinIO", ours, "`aws s3 sync`", theirs, 1)
        ours, theirs = (measure(tool).seconds for tool in tools)
        yield Row("`publish` again, unchanged", ours, "`aws s3 sync`", theirs, 1)


def starting() -> Iterator[Row]:
    ours, bare = (measure(command, rounds=15).seconds for command in ("packager --help", "python -c pass"))
    yield Row("`packager --help`", ours, "`python -c pass` + 0.2 s", bare + 0.2, 1)


GROUPS = [
    bundling,
    small,
    cuda,
    fetching,
    publishing,
    verifying,
    benchmark_java.application,
    benchmark_java.spark,
    benchmark_java.jars_with_many_platforms,
    benchmark_java.many_jars,
    benchmark_service.image,
    benchmark_service.start_script,
    benchmark_service.plugin,
    benchmark_service.slim,
    benchmark_service.extract,
    benchmark_java.downloading_loader,
    benchmark_java.class_path_loader,
    benchmark_packages.packages,
    benchmark_packages.package_loader,
    benchmark_packages.small_files,
    benchmark_compiler.compiling,
    benchmark_compiler.compiled_code,
    benchmark_compiler.api_calls,
    benchmark_compiler.api_generation,
    benchmark_paddle.paddle_models,
    starting,
]


def main() -> int:
    if missing := [name for name in ("gzip", "pigz", "zip", "unzip", "curl", "time", "mvn") if not shutil.which(name)]:
        sys.exit(f"Install these first: {' '.join(missing)}")
    os.environ["PATH"] = f"{FOLDER / 'bin'}{os.pathsep}{os.environ['PATH']}"
    compileall.compile_dir(ROOT / "packager", quiet=1)  # as pip has done for the other tools
    groups = [group for group in GROUPS if group.__name__ in sys.argv] or GROUPS
    if "--quick" in sys.argv:
        groups = [group for group in groups if group not in (small, cuda)]
    print(HEADER)
    missed = False
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        unpack_package()
        for row in (row for group in groups for row in group()):
            print(row, flush=True)
            missed |= row.missed
    return missed


if __name__ == "__main__":
    python = prepare("dev,bench")
    if Path(sys.prefix) != FOLDER:
        hand_over(python, *sys.argv)
    sys.exit(main())
