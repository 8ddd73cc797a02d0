"""Random library graphs: the static result must be that of glibc's dynamic linker, of musl's, and of Wine's.

Wine's leniencies are taken away: it is the one of scripts/strict_wine.py, each DLL calls its imports as it
starts, and none has the name of a DLL that Wine has built in.
"""

import random
from collections import Counter

import pytest

import libs
from apps import checked, jar
from helpers import codes, need, need_strict_wine, output_of, planned
from packager.recipes.clients import Client
from packager.sandbox.choice import runner_for
from packager.sandbox.events import EventKind
from packager.systems.kinds import Libc
from packager.systems.platforms import Platform

pytestmark = pytest.mark.slow

PATHS = ["$ORIGIN", "$ORIGIN", "${ORIGIN}", "$ORIGIN/sub", "$ORIGIN/..", "$ORIGIN/../sub", "/nowhere", "$ORIGIN/sub/.."]
FATAL = {"missing-dependency", "unreachable-dependency", "missing-symbol", "wrong-architecture", "malformed-binary"}


def shape(rng):
    """Each library with those it needs. All can be reached from the first, and a few edges form cycles."""
    names = [f"g{n}" for n in range(rng.randint(2, 5))]
    needs = {name: [] for name in names}
    for index, name in enumerate(names[1:], 1):
        needs[rng.choice(names[:index])].append(name)
    for _ in range(rng.randint(0, 2)):
        source, target = rng.sample(names, 2)
        if target not in needs[source] and target != "g0":
            needs[source].insert(rng.randint(0, len(needs[source])), target)
    return needs


def elf_library(rng, path, name, graph, wanted):
    def chance(share):
        return rng.random() < share

    symbol = rng.choice([name, f"{name}@OTHER", "gone"]) if chance(0.1) else wanted[name]
    search = ":".join(rng.sample(PATHS, rng.randint(1, 4)))
    tag = rng.choice(["--disable-new-dtags", "--disable-new-dtags", "--enable-new-dtags"])
    another = rng.choice([other for other in graph if other != name])
    libs.build(
        "linux",
        path,
        [symbol, f"plain_{name}"],
        {f"lib{other}.so": [wanted[other]] for other in graph[name]},
        loose=[f"plain_{another}"] if chance(0.2) else [],
        weak=["optional"] if chance(0.2) else [],
        soname=f"lib{name}.so" if chance(0.7) else None,
        arch="aarch64" if name != "g0" and chance(0.04) else "x86_64",
        flags=[f"-rpath={search}", tag] if chance(0.9 if name == "g0" else 0.5) else [],
    )


def elf_graph(rng, folder):
    graph = shape(rng)
    wanted = {name: rng.choice([name, f"{name}@V_{name}"]) for name in graph}
    for name in graph:
        places = ["."] if name == "g0" else rng.choice([["."]] * 12 + [["sub"]] * 3 + [[".", "sub"]] * 3 + [[]])
        for place in places:
            elf_library(rng, folder / place / f"lib{name}.so", name, graph, wanted)
    return [f"lib{name}.so" for name in reversed(graph) if name != "g0" and rng.random() < 0.25]


def pe_graph(rng, folder):
    graph = shape(rng)
    wanted = {name: rng.choice([name, name, f"{name}#7"]) for name in graph}
    for name, needed in graph.items():
        if name != "g0" and rng.random() < 0.06:
            continue
        spell = lambda stem: rng.choice([str.lower, str.upper])(f"{stem}.dll")  # noqa: E731
        exports = [wanted[name]]
        if name != "g0" and rng.random() < 0.2:
            helper = f"helper_{name}"
            libs.build("win", folder / f"{helper}.dll", [rng.choice([helper] * 3 + ["gone"])])
            exports = ["gone"] if "#" in wanted[name] or rng.random() < 0.3 else [f"{name}={helper}.{helper}"]
        listed = [spell(other) for stem in graph for other in (stem, f"helper_{stem}") if rng.random() < 0.9]
        flags = libs.with_manifest(*listed) if rng.random() < (0.85 if name == "g0" else 0.5) else []
        needs = {spell(other): [wanted[other]] for other in needed}
        libs.build("win", folder / (f"{name}.dll" if name == "g0" else spell(name)), exports, needs, flags=flags)
    return [f"{name}.dll" for name in reversed(graph) if name != "g0" and rng.random() < 0.25]


def pe_graph_with_shared_dlls(rng, folder):
    """Nothing is missing. Each DLL needs many later ones, and has a full, a partial, an empty or no manifest."""
    names = [f"g{n}" for n in range(rng.randint(3, 5))]
    for index, name in enumerate(names):
        later = names[index + 1 :]
        needed = [other for other in later if name == "g0" or rng.random() < 0.6]
        rng.shuffle(needed)
        listed = later if name == "g0" else rng.choice([later, later[1:], [], None])
        flags = [] if listed is None else libs.with_manifest(*(f"{other}.dll" for other in listed))
        libs.build("win", folder / f"{name}.dll", [name], {f"{other}.dll": [other] for other in needed}, flags=flags)
    return [f"{name}.dll" for name in reversed(names[1:]) if rng.random() < 0.2]


def mapped_arm_code(transcript):
    """musl does not check a library's CPU. It maps such a file, and the first call into it crashes."""
    mapped = [path for path in transcript.texts(EventKind.MAPPED) if "/libg" in path]
    return any("AArch64" in output_of(need("llvm-readelf"), "--file-header", path) for path in mapped)


def compare(os, make, seeds, tmp_path, *, musl=False):
    need("wine" if os == "win" else "javac")
    platform, outcomes, disagreements = Platform(os, libc=Libc.MUSL if musl else Libc.GLIBC), Counter(), []
    (tmp_path / "work").mkdir()
    with runner_for(platform, tmp_path / "work") as runner:
        for seed in seeds:
            folder = tmp_path / str(seed)
            preload = make(random.Random(seed), folder)
            client = Client(title="test", names=(), library="g0", preload={os: tuple(preload)})
            plan, result = planned(folder, platform, client)
            loads = plan.subjects[0].loads
            expected = not FATAL & set(codes(result))
            transcript = runner.run([("load", runner.guest_path(library.path)) for library in loads], 60)
            loaded = len(transcript.texts(EventKind.LOADED)) == len(loads)
            if loaded and musl and mapped_arm_code(transcript):
                loaded = False
                outcomes["mapped for another CPU"] += 1
            outcomes.update(FATAL & set(codes(result)) or ["loads"])
            if any("does not answer to its bare name" in finding.message for finding in result.findings):
                outcomes["hidden by a manifest"] += 1
            if loaded != expected:
                disagreements.append((seed, result.findings, transcript.output))
    print(dict(outcomes))
    assert not disagreements
    assert len(seeds) / 5 < outcomes["loads"] < len(seeds) * 4 / 5, "the graphs must go both ways"
    return outcomes


@pytest.mark.parametrize("count", [30, pytest.param(500, marks=pytest.mark.huge)])
def test_elf_agrees_with_glibc(count, tmp_path):
    compare("linux", elf_graph, range(count), tmp_path)


# The short range includes seed 135, the first for which musl maps a library for another CPU.
@pytest.mark.parametrize("seeds", [range(90, 150), pytest.param(range(500), marks=pytest.mark.huge)], ids=len)
def test_elf_agrees_with_musl(seeds, tmp_path):
    assert compare("linux", elf_graph, seeds, tmp_path, musl=True)["mapped for another CPU"]


@pytest.mark.parametrize("count", [15, pytest.param(100, marks=pytest.mark.huge)])
def test_pe_agrees_with_wine(count, tmp_path):
    need_strict_wine()
    compare("win", pe_graph, range(count), tmp_path)


@pytest.mark.parametrize("count", [16, pytest.param(200, marks=pytest.mark.huge)])
def test_pe_agrees_with_wine_on_what_a_manifest_hides(count, tmp_path):
    need_strict_wine()
    assert compare("win", pe_graph_with_shared_dlls, range(count), tmp_path)["hidden by a manifest"] > count / 8


# Ways to use a function that nothing exports.
USES = ["int use(void) { return gone(); }", "void *use(void) { return gone; }", "void *pointer = gone;"]


def jar_with_a_dependency(rng, name):
    """Its libdep.so may differ from the other jars', and its JNI library may want more than there is."""
    has_rpath = rng.random() < 0.85
    offered, wanted = rng.choice([["f"], ["f", "g"], ["f", "g"]]), rng.choice(["f", "f", "g"])
    flags = ["-z", rng.choice(["lazy", "lazy", "now"]), *(["-rpath=$ORIGIN"] if has_rpath else [])]
    code = f"int gone(void); {rng.choice(USES)}" if rng.random() < 0.3 else ""
    soname = "libdep.so" if rng.random() < 0.8 else None
    dependency = libs.build("linux", f"{name}/libdep.so", offered, soname=soname)
    jni = libs.build(
        "linux", f"{name}/libjni.so", [f"Java_{name}_A_f"], {"libdep.so": [wanted]}, flags=flags, code=code
    )
    return jar(f"{name}.jar", {path.as_posix(): path.read_bytes() for path in (dependency, jni)})


LOADS, FAILS_AT_A_CALL, DOES_NOT_LOAD = "loads", "fails at a call", "does not load"
BEST_TO_WORST = (LOADS, FAILS_AT_A_CALL, DOES_NOT_LOAD)


def really(runner, loads):
    """A load that binds all at once shows what would fail at a call."""
    for lazy, outcome in ((False, LOADS), (True, FAILS_AT_A_CALL)):
        if len(runner.run(loads, 60, lazy=lazy).texts(EventKind.LOADED)) == len(loads):
            return outcome
    return DOES_NOT_LOAD


# In seed 24 the second jar works only after the first. In seed 114 it works only without it.
@pytest.mark.parametrize("seeds", [(*range(14, 28), 114), pytest.param(range(300), marks=pytest.mark.huge)], ids=len)
@pytest.mark.parametrize("libc", Libc)
def test_lazy_loads_of_several_jars_agree(libc, seeds, tmp_path):
    """A jar must work after the earlier ones, and also when the application happens to use it first."""
    platform, outcomes = Platform("linux", libc=libc), Counter()
    (tmp_path / "work").mkdir()
    with runner_for(platform, tmp_path / "work") as runner:
        for seed in seeds:
            rng = random.Random(seed)
            jars = [jar_with_a_dependency(rng, f"j{seed}{letter}") for letter in "ab"]
            loads = ()
            for result in checked(":".join(map(str, jars)), platform=str(platform)):
                folder = tmp_path / result.origin.removesuffix(".jar")
                own = tuple(("load", str(folder / name)) for name in result.loads)
                loads += own
                errors = [each for each in result.findings if each.severity == "error" or "unreach" in each.code]
                is_late = all("It loads, and" in each.message for each in errors)
                expected = LOADS if not errors else FAILS_AT_A_CALL if is_late else DOES_NOT_LOAD
                worst = max((really(runner, list(order)) for order in {own, loads}), key=BEST_TO_WORST.index)
                assert worst == expected, (seed, result.findings)
                outcomes[expected] += 1
                if expected != LOADS:
                    break
    print(dict(outcomes))
    assert len(outcomes) == 3
