"""Real Paddle: the bundles run the model, and the defects of the raw packages are found."""

import gzip
import json
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

import libs
import packager
from helpers import codes, need, need_strict_wine, output_of, planned, result_of_one
from packager.binary import Edit, is_library_name, read_library, write_edited
from packager.recipes.products import builtin_recipe, product_called, smoke_of_probe
from packager.sandbox.choice import runner_for
from packager.sandbox.compiler import resolve_classpath
from packager.sandbox.events import EventKind
from packager.sources import download
from packager.systems.platforms import Platform
from packager.verify.load_tests.session import run_load_tests
from packager.verify.results import TargetResult
from pinned import pinned_file
from test_binary import assert_signature_covers
from test_windows import dll_that_sets_the_dll_directory

pytestmark = [pytest.mark.real, pytest.mark.usefixtures("quick_compression")]
huge = pytest.mark.huge
ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _free_the_disk(tmp_path):
    yield
    shutil.rmtree(tmp_path)


def wheel(platform, version):
    return download.cached(builtin_recipe(platform).versions[version])


def flattened(os_name):
    """The C++ inference package as DJL's build leaves it: every library, in one folder."""
    folder = Path("flat").absolute()
    folder.mkdir()
    with zipfile.ZipFile(pinned_file(f"fastdeploy-{os_name}")) as package:
        for name in package.namelist():
            if "/paddle_inference/" in name and is_library_name(name):
                (folder / Path(name).name).write_bytes(package.read(name))
    return folder


def for_real(folder, client=None):
    """A load test, whatever the static result."""
    plan, _ = planned(folder, client=client and product_called("paddle").client(client))
    (subject,) = plan.subjects
    return run_load_tests(plan, {subject: TargetResult(platform="")})[subject]


def file_in(dist, name):
    return gzip.decompress(next(Path(dist).rglob(f"{name}.gz")).read_bytes())


@pytest.mark.parametrize(
    ("platform", "version", "level", "runner"),
    [
        ("linux-cpu", None, "ran", "native"),
        ("win-cpu", None, "ran", "wine"),
        pytest.param("linux-cpu", "1.8.5", "loaded", "native", marks=huge),
        ("linux-aarch64-cpu", None, "ran", "qemu"),
    ],
)
def test_real_bundles(platform, version, level, runner):
    need({"wine": "wine", "qemu": "qemu-aarch64"}.get(runner, "sh"))
    (result,) = packager.make_bundles([platform], version=version).bundles
    assert (codes(result), result.level, result.runner) == ([], level, runner)
    assert any("carries libpython" in note for note in result.notes)
    assert not [file.name for file in result.files if re.search("lapack|warpctc|libmkldnn", file.name)]
    assert b"holds no licence text" not in file_in("dist", "THIRD-PARTY-NOTICES.txt")


@pytest.mark.parametrize("platform", ["osx-aarch64-cpu", pytest.param("osx-cpu", marks=huge)])
def test_real_macos_bundles_by_an_independent_reader(platform):
    (result,) = packager.make_bundles([platform]).bundles
    assert (result.findings, result.level) == ((), "static")
    folder = packager.fetch_bundle("dist", result.version, platform=platform)
    headers = assert_signature_covers(folder / "libpaddle_inference.dylib")
    paths = re.findall(r"(?:name|path) (\S+) \(offset", headers)
    ours = [path for path in paths if not path.startswith(("/usr/lib/", "/System/"))]
    assert (ours[0], ours[-1]) == ("@rpath/libpaddle_inference.dylib", "@loader_path")
    assert "@loader_path/libpython3.11.dylib" in ours
    assert all((folder / path.removeprefix("@loader_path/")).is_file() for path in ours[1:-1])


def assert_runs_whatever_the_application_does(folder):
    """The model runs after DJL's preloads, and after a call of SetDllDirectory and a second bundle."""
    assert result_of_one(folder, client="djl-0.27", static=False).level == "ran"
    main, smoke, work = folder / "paddle_inference.dll", smoke_of_probe("paddle"), Path("work").absolute()
    second = libs.fetched("win-cpu", "demo", dist=libs.demo_dist("second", "win-cpu")) / "main.dll"
    work.mkdir()
    with runner_for(Platform("win"), work) as wine:
        loads = [("load", wine.guest_path(path)) for path in (main, dll_that_sets_the_dll_directory(), second)]
        model = [("property", "packager.main", wine.guest_path(main)), ("smoke", smoke.main_class)]
        transcript = wine.run([*loads, *model], 120, resolve_classpath(smoke, work))
    assert transcript.texts(EventKind.RETURNED), transcript.output


@huge
@pytest.mark.parametrize("version", ["3.3.1", "2.6.2", "2.3.2"])
def test_each_windows_pin_runs_after_one_load(version):
    need_strict_wine()
    (result,) = packager.make_bundles("win-cpu", version=version).bundles
    assert (codes(result), result.level, result.loads) == ([], "ran", ("paddle_inference.dll",))
    assert_runs_whatever_the_application_does(packager.fetch_bundle("dist", version, platform="win-cpu"))


@huge
def test_windows_cuda_dlls_answer_to_their_names():
    need_strict_wine()
    (result,) = packager.make_bundles("win-cu118", with_cuda=True).bundles
    assert (codes(result), result.level, result.loads) == ([], "ran", ("paddle_inference.dll",))


def test_windows_before_and_after_relocation():
    need_strict_wine()
    raw = flattened("win")
    assert [f.chain[-1] for f in result_of_one(raw).findings if f.code == "missing-dependency"] == ["VCOMP140.DLL"]
    (bundled,) = packager.make_bundles("win-cpu", source=pinned_file("fastdeploy-win"), version="2.4.9").bundles
    assert (codes(bundled), bundled.level) == ([], "ran")
    assert bundled.loads == ("paddle_inference.dll",)
    assert_runs_whatever_the_application_does(packager.fetch_bundle("dist", "2.4.9", platform="win-cpu"))
    for name in ("mklml.dll", "libiomp5md.dll"):
        assert file_in("dist", name) == (raw / name).read_bytes()

    (raw / "vcomp140.dll").write_bytes(file_in("dist", "vcomp140.dll"))
    assert ("paddle_inference.dll", "mkldnn.dll") in [
        f.chain for f in result_of_one(raw).findings if "unreach" in f.code
    ]
    assert "Can't find dependent libraries" in for_real(raw).findings[0].message

    # With mkldnn.dll able to load, DJL's preloads get past the load, and die at the first matrix product.
    (raw / "mkldnn.dll").write_bytes(file_in("dist", "mkldnn.dll"))
    main = read_library((raw / "paddle_inference.dll").rename("unedited.dll"))
    write_edited(main, Edit(siblings=("vcomp140.dll",)), raw / "paddle_inference.dll")
    assert "opens mklml.dll at run time" in result_of_one(raw, client="djl-0.27").findings[0].message
    failed = for_real(raw, "djl-0.27")
    assert (codes(failed), failed.level, "mklml" in failed.findings[0].message) == (["run-failed"], "loaded", True)


def test_linux_before_and_after_relocation():
    raw = flattened("linux")
    result = result_of_one(raw)
    assert [f.chain[-1] for f in result.findings if f.code == "missing-dependency"] == ["libgomp.so.1"]
    assert "duplicate-library" in codes(result, "warning")
    (bundled,) = packager.make_bundles("linux-cpu", source=pinned_file("fastdeploy-linux"), version="2.4.9").bundles
    assert (codes(bundled), bundled.level) == ([], "ran")
    assert [file.name for file in bundled.files if "dnn" in file.name] == ["libdnnl.so.2"]

    # Without its RPATH, the main library loads after DJL's preloads and then cannot open mklml.
    folder = packager.fetch_bundle("dist", "2.4.9")
    assert (folder / "libmklml_intel.so").read_bytes() == (raw / "libmklml_intel.so").read_bytes()
    for name in ("manifest.json", "libpaddle_inference.so"):
        (folder / name).unlink()
    write_edited(read_library(raw / "libpaddle_inference.so"), Edit(), folder / "libpaddle_inference.so")
    assert codes(result_of_one(folder, client="djl-0.27")) == ["unreachable-dependency"]
    failed = for_real(folder, "djl-0.27")
    assert (codes(failed), failed.level, "mklml" in failed.findings[0].message) == (["run-failed"], "loaded", True)


@pytest.mark.parametrize(
    ("platform", "version", "expected"),
    [
        ("linux-cpu", "1.8.5", [("missing-dependency", "libgomp.so.1"), ("missing-symbol", "Py")]),
        (
            "linux-aarch64-cpu",
            "3.2.2",
            [("wrong-architecture", "liblapack"), ("missing-dependency", "libgfortran.so.4")],
        ),
        (
            "osx-aarch64-cpu",
            "3.3.1",
            [
                ("missing-dependency", "/opt/homebrew"),
                ("missing-dependency", "libgcc_s.1.1.dylib"),
                ("foreign-search-path", "@loader_path/../libs/ as its install name"),
                ("foreign-search-path", "/Users/"),
            ],
        ),
        pytest.param("osx-aarch64-cpu", "2.6.2", [("wrong-architecture", "libblas")], marks=huge),
        pytest.param("win-cpu", "1.8.5", [("unreachable-dependency", "mklml.dll needs MSVCR120.dll")], marks=huge),
    ],
)
def test_defects_of_the_wheels(platform, version, expected):
    findings = result_of_one(wheel(platform, version)).findings
    for code, text in expected:
        assert [f for f in findings if f.code == code and text in f"{f.file} {f.message}"], (code, text, findings)


@huge
def test_a_strong_private_import_is_found():
    assert "private-system-symbol" in codes(result_of_one(pinned_file("gpu-private")))


@huge
def test_cuda_reaches_ran_on_the_cpu():
    (result,) = packager.make_bundles("linux-cu102", with_cuda=True).bundles
    assert (codes(result), result.level, result.host_requirements) == ([], "ran", ("libcuda.so",))
    assert any("No GPU was used" in note for note in result.notes)


@pytest.mark.parametrize("how", ["wheel", pytest.param("git", marks=huge)])
def test_installed_outside_the_checkout(how):
    """The dependencies are borrowed from this environment. The tool and its data come from the installation."""
    shutil.copytree(ROOT, "copy", ignore=shutil.ignore_patterns(".*", "dist", "__pycache__"))
    pip = (sys.executable, "-m", "pip")
    if how == "wheel":
        output_of(*pip, "wheel", "--no-deps", "--wheel-dir=wheels", "./copy")
        (what,) = Path("wheels").iterdir()
    else:
        for command in ("init", "add .", "-c user.name=test -c user.email=test@example.invalid commit -m copy"):
            output_of(need("git"), *command.split(), cwd="copy")
        what = f"git+{Path('copy').absolute().as_uri()}"
    output_of(*pip, "install", "--no-deps", "--target=installed", what)
    shutil.rmtree("copy")
    code = "from packager import cli; assert 'installed' in cli.__file__; exit(cli.main())"
    arguments = ["bundle", "--platform=linux-cpu", "--version=2.3.2", "--json"]
    assert (
        json.loads(output_of(sys.executable, "-c", code, *arguments, cwd="installed"))["bundles"][0]["level"] == "ran"
    )
