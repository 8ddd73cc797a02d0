"""The benchmark's rows for the service of examples/service, as the tests build it."""

import json
import shutil
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType

from environment import ROOT
from measuring import Row, in_turn, measure, run

MOST_MEGABYTES = 400
ROUNDS = 9


def _of_the_tests(name: str) -> ModuleType:
    sys.path.append(str(ROOT / "tests"))
    return import_module(name)


def _built(name: str) -> Path:
    return Path(_of_the_tests("image_builder").service(), name)


def _size(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:,.0f} MB"


def image() -> Iterator[Row]:
    archive = _built("jib-image.tar")
    check = f"packager verify-load --static {archive}"
    run(f"mkdir layers && tar -xf {archive} -C layers")
    layers = json.loads(Path("layers/manifest.json").read_text())[0]["Layers"]
    unpack = f"mkdir root; for layer in {' '.join(layers)}; do tar -xf layers/$layer -C root; done"
    ours, theirs = in_turn(check, unpack, "rm -rf root")
    yield Row(f"Static `verify-load`, the service's image of {_size(archive)}", ours, "`tar`, on its layers", theirs, 1)
    yield Row("Its memory", measure(check, rounds=1).megabytes, "limit", MOST_MEGABYTES, 1, "MB")


def start_script() -> Iterator[Row]:
    builder, command = _of_the_tests("image_builder"), "java -cp @/app/jib-classpath-file com.acme.service.Features"
    run(f"mkdir jib && tar -xf {_built('jib-image.tar')} -C jib")
    base, *layers = (Path("jib", name) for name in json.loads(Path("jib/manifest.json").read_text())[0]["Layers"])
    files = {"start": builder.script(f"mkdir -p /data\nexec {command}")}
    builder.image("scripted", *layers, builder.tools(), files, on=base, env=builder.ENVIRONMENT, Cmd=["/start"])
    check = "packager verify-load scripted --require loaded"
    watched, told = in_turn(check, f"{check} --command '{command}'", "true")
    yield Row("Load test of that image, watching a start script", watched, "with `--command`", told, 1 + 1.5 / told)


def plugin() -> Iterator[Row]:
    from packager.files import cache

    shutil.copytree(ROOT / "examples/service", "service")
    repository = _of_the_tests("builds").plugin_repository().as_uri()
    options = f"-Dmaven.repo.local={cache.root() / 'maven'} -Dpackager.repository={repository}"
    build = f"mvn --batch-mode --file service {options} verify"
    run(build)
    ours, theirs = f"{build} --offline", f"{build} --offline -DwithoutPlugin"
    for job, before in (
        ("Warm `mvn verify` of the service, with the plug-in", "true"),
        ("The same, after a change to its source", "echo >> $(find service/src -name '*.java')"),
    ):
        with_it, without_it = in_turn(ours, theirs, before, ROUNDS)
        yield Row(job, with_it, "without it", without_it, 1.25)


def slim() -> Iterator[Row]:
    jar = _built("service.jar")
    ours = f"packager slim {jar} --system debian-12 --out slim.jar"
    by_hand = (
        f"unzip -q {jar} -d app; cd app; for jar in BOOT-INF/lib/*.jar; do"
        " unzip -qo $jar -d inner; rm $jar; (cd inner; zip -qr ../$jar .); rm -r inner; done; zip -qr0 ../again.jar ."
    )
    times = in_turn(ours, by_hand, "rm -rf app slim.jar again.jar", rounds=3)
    yield Row(
        f"`slim`, the service's jar of {_size(jar)}", times[0], "`unzip` and `zip`, with its jars", times[1], 0.25
    )
    yield Row("Its memory", measure(ours, rounds=1).megabytes, "limit", MOST_MEGABYTES, 1, "MB")
    megabytes = [path.stat().st_size / 1e6 for path in (Path("slim.jar"), jar)]
    yield Row("Its result", megabytes[0], "its input", megabytes[1], None, "MB")


def extract() -> Iterator[Row]:
    jar, folder = _built("service.jar"), Path("natives").absolute()
    run(f"packager extract {jar} --system debian-12 --ignore 'xgboost4j*' --out {folder} --at {folder}")
    start = f"java -Djava.io.tmpdir=. -Djna.tmpdir=. -jar {jar}"
    after, before = in_turn(f'while read -r line; do export "$line"; done < natives/env; {start}', start, rounds=ROUNDS)
    yield Row("The service's start and first uses, after `extract`", after, "before it", before, None)
