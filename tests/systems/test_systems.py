"""The system that an application will run on: a named one, a root folder, an image, an older CPU."""

import gzip
import hashlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

import libs
import packager
from apps import ADD, LINUX, checked, copy_into, jar, library, with_gcc
from helpers import codes, need, output_of, result_of_one, with_mounts
from image_builder import tar_of
from packager.sources import debian, tools
from packager.systems.distributions import distribution_names

USES_GETRANDOM = f"#include <sys/random.h>\nint {ADD}(void *buffer) {{ return getrandom(buffer, 1, 0); }}"  # glibc 2.25
USES_PUTS = f'#include <stdio.h>\nint {ADD}(void) {{ return puts("x"); }}'
USES_FMA = '__attribute__((constructor)) static void start(void) { __asm__("vfmadd231ps %ymm0,%ymm1,%ymm2"); }'
USES_AVX = USES_FMA.replace("vfmadd231ps", "vaddps")


def by_system(target, *systems, **options):
    return {result.system: codes(result) for result in checked(target, system=systems, **options)}


def test_each_system_gets_its_own_result():
    app = jar(files={LINUX: with_gcc(USES_GETRANDOM)})
    expected = {"centos-7": ["needs-newer-os"], "ubuntu-16.04": ["needs-newer-os"], "amazonlinux-2": [], "alpine": []}
    assert by_system(app, *expected) == expected
    assert list(by_system(app, "CentOS 7", "ubuntu:22.04")) == ["centos-7", "ubuntu-22.04"]
    assert len(checked(app, system=distribution_names("linux"))) == len(distribution_names("linux"))


@pytest.mark.parametrize(
    ("needed", "lacking"),
    [
        ("libstdc++.so.6", {"alpine", "distroless-base"}),
        ("libz.so.1", set()),
        ("libcrypt.so.1", {"alpine", "distroless-base"}),
    ],
)
def test_not_every_system_has_every_library(needed, lacking):
    app = jar(files={LINUX: library(needs={needed: []})})
    outcomes = by_system(app, "alpine", "distroless-base", "debian-12")
    assert {system for system, errors in outcomes.items() if errors == ["missing-dependency"]} == lacking


def test_musl_lacks_some_of_glibcs_symbols():
    app = jar(files={LINUX: with_gcc(f"#include <execinfo.h>\nint {ADD}(void **b) {{ return backtrace(b, 1); }}")})
    assert by_system(app, "alpine") == {"alpine": ["missing-symbol"]}


def test_installed_packages():
    app = jar(files={LINUX: library(needs={"libstdc++.so.6": [], "libgcc_s.so.1": [], "libgomp.so.1": ["omp_f"]})})
    systems = ("alpine", "debian-12", "amazonlinux-2023")
    assert all(by_system(app, *systems).values())
    assert by_system(app, *systems, installed=["libstdc++", "libgomp"]) == {
        "alpine": [],
        "debian-12": ["missing-dependency"],
        "amazonlinux-2023": [],
    }
    with pytest.raises(packager.UsageError, match="--installed libgmop is not"):
        checked(app, installed="libgmop")


@pytest.mark.parametrize(("needed", "errors"), [("ld-linux-x86-64.so.2", ["missing-symbol"]), ("libresolv.so.2", [])])
def test_what_gcompat_supplies(needed, errors):
    """Its symbols come only with one of its links, as musl showed on a build of gcompat 1.1.0."""
    app = jar(files={LINUX: library(needs={needed: [], "libc.so.6": ["__memcpy_chk"]})})
    assert "missing-dependency" in by_system(app, "alpine")["alpine"]
    assert by_system(app, "alpine", installed="gcompat") == {"alpine": errors}


@pytest.mark.parametrize(
    ("needs", "failing", "passing"),
    [
        ({"libc.so": ["statx"]}, "alpine-3.19", "alpine-3.20"),
        ({"libc.so": ["fts_open"]}, "alpine", None),
        ({"libgomp.so.1": []}, "distroless-java", "distroless-cc"),
        ({"libfreetype.so.6": []}, "ubuntu-24.04", "temurin-noble"),
    ],
)
def test_releases_and_jre_images_differ(needs, failing, passing):
    outcomes = by_system(jar(files={LINUX: library(needs=needs)}), *filter(None, (failing, passing)))
    assert [system for system, errors in outcomes.items() if errors] == [failing]


def test_a_system_has_other_versions_on_another_cpu():
    needs = {"libgcc_s.so.1": ["__mulhc3@GCC_11.0"]}
    app = jar(files={"native/linux-aarch64/libdemo.so": library(needs=needs, arch="aarch64")})
    assert "needs-newer-os" not in by_system(app, "rhel-9@aarch64")["rhel-9"]
    assert "needs-newer-os" in by_system(app, "rhel-8@aarch64")["rhel-8"]


def test_glibcs_marker_versions():
    """A library with packed relocations asks for GLIBC_ABI_DT_RELR, which came with glibc 2.36."""
    source = f"{USES_PUTS}\nstatic int a; int *pointers[] = {{&a, &a}};"
    app = jar(files={LINUX: with_gcc(source, "-Wl,-z,pack-relative-relocs")})
    assert by_system(app, "ubuntu-22.04", "debian-12") == {"ubuntu-22.04": ["needs-newer-os"], "debian-12": []}


def test_an_unknown_system_is_a_usage_error(run):
    status, _, err = run("verify-load", jar(), "--system", "centos-77")
    assert (status, "centos-77 is not a root folder" in err, "rhel-8" in err) == (2, True, True)


@pytest.mark.real
@pytest.mark.parametrize(
    ("system", "ran_on"), [("centos-7", "glibc 2.17"), ("alpine", "the dynamic linker of musl, with no JVM")]
)
def test_the_result_names_what_really_ran(run, system, ran_on):
    status, out, _ = run("verify-load", jar(files={LINUX: with_gcc(USES_PUTS)}), "--system", system)
    assert (status, f"{system}@x86_64: loaded (native, on {ran_on})" in out) == (0, True)


@pytest.mark.real
def test_pages_of_64_kb():
    need("qemu-aarch64")
    for size in (4096, 65536):
        libs.build("linux", f"{size}/libdemo.so", ["f"], arch="aarch64", flags=["-z", f"max-page-size={size}"])
    assert codes(result_of_one("4096"), "warning") == ["page-alignment"]
    assert by_system("4096", "rhel-8", "rhel-9") == {"rhel-8": ["page-alignment"], "rhel-9": []}
    result = result_of_one("65536", system="rhel-8", static=False)
    assert (result.level, result.runner, "64 KB pages" in result.loaded_on) == ("loaded", "qemu", True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "cpu", "errors"),
    [
        (USES_AVX, "no-avx", ["needs-cpu-feature"]),
        (USES_AVX, "no-avx2", []),
        (USES_FMA, "no-avx2", ["needs-cpu-feature"]),
    ],
    ids=["avx on none", "avx on avx", "fma on avx"],
)
def test_an_older_cpu(source, cpu, errors):
    need("qemu-x86_64")
    (result,) = checked(jar(files={LINUX: with_gcc(source)}), cpu=cpu, static=False)
    assert (codes(result), result.runner, "emulated" in result.loaded_on) == (errors, "qemu", True)


@pytest.mark.real
def test_a_bundle_for_musl_loads_with_musls_loader():
    result = packager.make_bundles(recipe=libs.demo_package(Path(), "linux-musl-cpu"))
    (target_result,) = result.bundles
    assert (target_result.platform, target_result.level, target_result.findings) == ("linux-musl-cpu", "loaded", ())
    assert Path("dist/demo-1.0.0/cpu/linux-musl/manifest.json").is_file()


def old_root(folder, *, with_cache=True):
    """A system with glibc 2.17, whose /lib64 is an absolute link, and with one library in a folder of its own."""
    glibc = next(tools.install("glibc-2.17", tools.pinned_tools()["glibc-2.17"]).glob("*/sysroot/lib64"))
    copy_into(folder, {f"usr/lib64/{path.name}": path for path in glibc.glob("*.so*")})
    Path(folder, "lib64").symlink_to("/usr/lib64")
    Path(folder, "tmp").mkdir()
    Path(folder, "etc/ld.so.conf.d").mkdir(parents=True)
    Path(folder, "etc/ld.so.conf").write_text("include ld.so.conf.d/*.conf\n")
    Path(folder, "etc/ld.so.conf.d/extra.conf").write_text("# a comment\n/opt/extra\n")
    libs.build("linux", f"{folder}/opt/extra/libextra.so.1.2", ["extra"], soname="libextra.so.1")
    Path(folder, "opt/extra/libextra.so.1").symlink_to("libextra.so.1.2")
    if with_cache:
        output_of("/sbin/ldconfig", "-X", "-c", "compat", "-r", folder)  # the format of glibc before 2.32
    return Path(folder)


def docker_save(layers):
    files = {f"{number}/layer.tar": layer for number, layer in enumerate(layers)}
    index = [{"Config": "config.json", "RepoTags": ["app:1"], "Layers": list(files)}]
    config = {"os": "linux", "architecture": "amd64"}
    return tar_of(
        files=files | {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(index).encode()}
    )


def oci_archive(layers):
    files = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}

    def blob(content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        digest = hashlib.sha256(data).hexdigest()
        files[f"blobs/sha256/{digest}"] = data
        return {"digest": f"sha256:{digest}", "size": len(data)}

    config = blob({"os": "linux", "architecture": "amd64", "config": {"Env": None}})
    image = blob({"config": config, "layers": [blob(gzip.compress(layer, 1)) for layer in layers]})
    index = {"manifests": [blob({"manifests": [image, {"digest": "sha256:" + "0" * 64}]})]}
    return tar_of(files=files | {"index.json": json.dumps(index).encode()})


FORMS = {"docker save": docker_save, "OCI": oci_archive, "docker export": lambda layers: layers[0]}


@pytest.mark.real
@pytest.mark.parametrize(
    ("release", "programs", "command"),
    [
        ('ID="rocky"\nVERSION_ID="9.4"', ["microdnf"], "microdnf install alsa-lib"),
        ('ID="amzn"\nVERSION_ID="2"', [], "yum install alsa-lib"),
        ('ID=ubuntu\nVERSION_ID="24.04"', [], "apt-get install libasound2t64"),
    ],
)
def test_a_root_gets_the_command_of_its_own_package_manager(release, programs, command):
    root = old_root("root")
    (root / "etc/os-release").write_text(release)
    (root / "usr/bin").mkdir(parents=True, exist_ok=True)
    for name in programs:
        (root / "usr/bin" / name).touch()
    (result,) = checked(jar(files={LINUX: library(needs={"libasound.so.2": []})}), system=root, static=True)
    assert [each.install for each in result.findings if each.install] == [command]


@pytest.mark.real
@pytest.mark.parametrize("form", ["folder", *FORMS])
def test_a_root_is_checked_by_its_own_libraries_and_loader(form):
    system = old_root("根 root")
    if form != "folder":
        Path("image.tar").write_bytes(FORMS[form]([tar_of(system)]))
        system = "image.tar"
    jar("lib/extra.jar", {LINUX: library(needs={"libextra.so.1": ["extra"]})})
    jar("lib/new.jar", {"libnew.so": with_gcc(USES_GETRANDOM)})
    jar("lib/symbol.jar", {"libsymbol.so": library("Java_a_B_c", needs={"libextra.so.1": ["gone"]})})
    jar("lib/zlib.jar", {"libzip.so": library("Java_a_C_d", needs={"libz.so.1": []})})  # this machine has it
    extra, *others = checked("lib", system=system, static=False)
    assert (extra.level, extra.loaded_on, extra.findings) == ("loaded", "its own glibc 2.17", ())
    assert list(map(codes, others)) == [["needs-newer-os"], ["missing-symbol"], ["missing-dependency"]]


@pytest.mark.real
@pytest.mark.parametrize("whiteout", ["opt/extra/.wh.libextra.so.1.2", "opt/.wh..wh..opq"])
def test_a_later_layer_removes_a_library(whiteout):
    Path("image.tar").write_bytes(oci_archive([tar_of(old_root("root")), tar_of(files={whiteout: b""})]))
    app = jar(files={LINUX: library(needs={"libextra.so.1": ["extra"]})})
    assert by_system(app, "image.tar") == {"image.tar": ["missing-dependency"]}


@pytest.mark.real
def test_a_library_that_ldconfig_has_not_seen():
    root, app = old_root("root", with_cache=False), jar(files={LINUX: library(needs={"libextra.so.1": ["extra"]})})
    libs.build("linux", root / "libdemo.so", ["f"], {"libextra.so.1": ["extra"]})
    for is_found in (False, True):
        command = [need("unshare"), "-r", "chroot", root, "/lib64/ld-linux-x86-64.so.2", "--list", "/libdemo.so"]
        assert (b"/opt/extra/" in subprocess.run(command, capture_output=True, check=False).stdout) == is_found
        (result,) = checked(app, system=root)
        outcomes = [(finding.code, "ldconfig" in finding.fix) for finding in result.findings]
        assert outcomes == ([] if is_found else [("unreachable-dependency", True)])
        output_of("/sbin/ldconfig", "-X", "-r", root)


@pytest.mark.real
def test_a_root_with_musl():
    copy_into("root", {"lib/ld-musl-x86_64.so.1": next(debian.install("musl-x86_64").rglob("libc.so"))})
    libs.build("linux", "root/usr/lib/libextra.so.1", ["extra"])
    files = {LINUX: library(), "linux-musl/libdemo.so": library(needs={"libextra.so.1": ["extra"]})}
    (result,) = checked(jar(files=files), system="root", static=False)
    assert (result.entry, result.level) == ("linux-musl/libdemo.so", "loaded")
    assert result.loaded_on == "its own dynamic linker of musl, with no JVM"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (tar_of(files={"etc/motd": b"x"}), "has no dynamic linker"),
        (tar_of(files={"manifest.json": b"[1"}), "damaged index"),
        (docker_save([b"not a tar"]), "is not a complete"),
        (docker_save([bytes(10240)])[:1500], "is not a complete"),
    ],
    ids=["no dynamic linker", "index", "layer", "cut short"],
)
def test_a_bad_image(run, content, words):
    Path("image.tar").write_bytes(content)
    status, _, err = run("verify-load", jar(), "--system", "image.tar")
    assert (status > 0, "image.tar" in err, words in err) == (True, True, True), err


def test_a_library_on_a_noexec_mount():
    libs.build("linux", "libdemo.so", ["f"])
    Path("mount").mkdir()
    prefix = with_mounts("mount -t tmpfs -o noexec none mount", "cp libdemo.so mount")
    command = [*prefix, sys.executable, "-m", "packager", "verify-load", "mount"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, f"noexec-mount: libdemo.so lies on {Path('mount').resolve()}" in done.stdout) == (1, True)
