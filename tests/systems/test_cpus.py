"""riscv64 and s390x, which exist as data only. A JVM under qemu says what is right."""

import pytest

import packager
from apps import checked, classes, found, jar, library, with_gcc
from helpers import need
from known_jars import paths
from packager.systems.cpus import CPUS
from packager.systems.operating_systems import linux_symbols

OTHER_CPUS = ["riscv64", "s390x"]
CALLING = "int {0}(void); int Java_com_example_Demo_add(void) {{ return {0}(); }}"


@pytest.mark.parametrize("cpu", CPUS)
def test_each_cpu_has_its_own_symbols(cpu):
    symbols = linux_symbols(cpu)
    assert ("printf" in symbols["libc.so.6"], CPUS[cpu].glibc_linker.rpartition("/")[2] in symbols) == (True, True)


@pytest.mark.parametrize("system", ["macos-15@riscv64", "windows-11@s390x", "debian-12@riscv64", "amazonlinux-2@s390x"])
def test_no_system_gets_a_cpu_that_it_does_not_run_on(run, system):
    status, _, err = run("verify-load", jar(), "--system", system)
    assert (status, "That system exists for: x86_64, aarch64" in err) == (2, True)


def test_a_jar_without_a_build_or_with_a_misplaced_one():
    assert found(checked(jar(), system="debian-13@s390x")) == ["unsupported-platform"]
    misplaced = jar(files=classes() | {"linux-riscv64/libdemo.so": library()})
    assert found(checked(misplaced, system="debian-13@riscv64")) == ["wrong-architecture"]


@pytest.mark.slow
@pytest.mark.parametrize("cpu", OTHER_CPUS)
@pytest.mark.parametrize(
    ("function", "flags", "words"),
    [("getpid", [], ""), ("gone", [], "a call that reaches it"), ("gone", ["-Wl,-z,now"], "so it does not load")],
)
def test_imports_are_checked_in_either_byte_order(cpu, function, flags, words):
    built = with_gcc(
        CALLING.format(function), "-nostdlib", "-Wl,--hash-style=both", *flags, compiler=f"{cpu}-linux-gnu-gcc"
    )
    (result,) = checked(jar(files=classes() | {f"linux-{cpu}/libdemo.so": built}), system=f"debian-13@{cpu}")
    assert [words in finding.message for finding in result.findings] == ([True] if words else [])


@pytest.mark.real
@pytest.mark.parametrize("cpu", OTHER_CPUS)
def test_real_jars_pass_statically_and_load(cpu):
    need(f"qemu-{cpu}")
    jars = paths(["zstd", "jna"])
    for static, level in ((True, "static"), (False, "loaded")):
        results = packager.verify_load(jars, system=f"debian-13@{cpu}", static=static).bundles
        assert [(each.findings, each.level, cpu in each.entry) for each in results] == [((), level, True)] * 2
    assert [each.loader for each in results] == ["zstd-jni", "JNA"]
