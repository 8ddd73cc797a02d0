"""A bundle keeps to its own C++ runtime and its own zlib, whatever the JDK has loaded."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from msgspec import structs

import kit
import packager
from helpers import codes
from jvms import compile_java
from packager.recipes.products import builtin_recipe
from packager.sources import tools
from pinned import PINS
from whole_packages import JDKS, bundled, in_clean_root, jdk_home

pytestmark = pytest.mark.real

# It adds a locale facet, and uses streams, regular expressions, exceptions, call_once and the end of a thread.
SOURCE = """
#include <locale>
#include <mutex>
#include <pthread.h>
#include <regex>
#include <sstream>
#include <stdexcept>
struct NAME_facet : std::locale::facet { static std::locale::id id; };
std::locale::id NAME_facet::id;
struct Commas : std::numpunct<char> { char do_decimal_point() const override { return ','; } };
static int cleaned;
struct Cleaner { ~Cleaner() { cleaned++; } };
static void *ends(void *) { Cleaner cleaner; pthread_exit(nullptr); }
extern "C" int Java_Both_NAME() {
    std::ostringstream text;
    text.imbue(std::locale(std::locale(std::locale(), new NAME_facet), new Commas));
    static std::once_flag once;
    std::call_once(once, [&] { text << 1.5; });
    pthread_t thread;
    pthread_create(&thread, nullptr, ends, nullptr);
    pthread_join(thread, nullptr);
    try {
        (void)std::stoi("no number");
    } catch (const std::invalid_argument &) {
        bool has_comma = std::regex_match(text.str(), std::regex("1,[0-9]"));
        return cleaned && has_comma && std::has_facet<NAME_facet>(text.getloc());
    }
    return 0;
}
"""
JAVA = """public class Both {
    static native int ours();
    static native int hosts();
    public static void main(String[] files) {
        for (String file : files) {
            System.load(file);
            System.out.println(file.endsWith("libhosts.so") ? hosts() : ours());
        }
    }
}"""
PATH = '\n[platforms.linux-cpu]\npath = "prefix"'


@pytest.fixture
def prefix():
    """A library that needs a later libstdc++ than Debian 12's, beside conda-forge's runtime."""
    folder = Path("prefix/lib")
    folder.mkdir(parents=True)
    runtime = [structs.replace(builtin_recipe("linux-cpu").sources["libstdcxx"], provides=("*",)), PINS["libgcc"]]
    for name in ("libstdc++.so.6", "libgcc_s.so.1"):
        shutil.copy(tools.install("cpp-runtime", runtime) / "lib" / name, folder)
    build("_ZSt21ios_base_library_initv")
    return folder.parent


def build(*functions):
    uses = "".join(f'extern "C" void {name}(); void *use{name} = (void *){name};' for name in functions)
    runtime = ["prefix/lib/libstdc++.so.6", "prefix/lib/libgcc_s.so.1"]
    kit.shared("prefix/lib/libours.so", SOURCE.replace("NAME", "ours") + uses, *runtime, compiler="g++")


@pytest.mark.parametrize("keys", ['libraries = ["ours"]', 'main = ["libours.so"]'], ids=["whole", "flat"])
@pytest.mark.parametrize("needs_a_newer_libgcc", [False, True])
def test_two_cpp_runtimes_in_one_jvm_in_either_order(prefix, keys, needs_a_newer_libgcc):
    if needs_a_newer_libgcc:
        build("_ZSt21ios_base_library_initv", "__truncsfbf2")
    bundled("ours", f'version = "1"\n{keys}{PATH}', static=False)
    folder = packager.fetch_bundle("dist", "1", product="ours", cache_dir="work/cache")
    ours, hosts = next(folder.rglob("libours*.so")), Path("work/libhosts.so").absolute()
    assert json.loads((folder / "manifest.json").read_text())["format"] == (3 if "libraries" in keys else 1)
    kit.shared(hosts, SOURCE.replace("NAME", "hosts"), compiler="g++")
    Path("Both.java").write_text(JAVA)
    compile_java("Both.java")
    if "libraries" in keys:  # such a JDK brings no C++ runtime, and glibc needs libgcc to end a thread
        assert in_clean_root(jdk_home("25"), [], "Both", ours) == (0, "1\n")
    shown = [Path("/lib/x86_64-linux-gnu", name) for name in ("libstdc++.so.6", "libgcc_s.so.1")]
    tracing = {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": "bindings", "LD_BIND_NOW": "1"}
    for home in map(jdk_home, JDKS):
        for order in ([ours, hosts], [hosts, ours]):
            assert in_clean_root(home, shown, "Both", *order, environment=tracing) == (0, "1\n1\n")
    text = "".join(path.read_text() for path in Path("work").glob("bindings.*"))
    pairs = set(re.findall(r"binding file (\S+) \[0\] to (\S+) \[0\]", text))
    assert any(source != target and "libstdc++-" in target for source, target in pairs)
    crossing = {Path(target).name for source, target in pairs if ("/cache/" in source) != ("/cache/" in target)}
    assert crossing <= {"libc.so.6", "libm.so.6", "libgcc_s.so.1", "ld-linux-x86-64.so.2"}


def test_with_min_os_a_runtime_is_supplied_if_the_source_has_none(prefix):
    for path in prefix.glob("lib/lib[sg]*"):
        path.unlink()
    jar = bundled("ours", f'version = "1"\nmain = ["libours.so"]\nmin_os = "2.34"{PATH}', static=False)
    assert any("libstdc++-" in name for name in zipfile.Path(jar).root.namelist())


def test_a_runtime_that_must_keep_its_name_is_a_conflict_on_any_release_machine(prefix):
    keep = 'components.runtime = { files = ["libstdc++*"], keep = true }'
    Path("p.toml").write_text(f'name = "ours"\nversion = "1"\nmain = ["libours.so"]\n{keep}{PATH}')
    assert "jvm-conflict" in codes(packager.make_bundles(recipe="p.toml", static=True).bundles[0])


def test_the_jdks_zlib_does_not_displace_the_bundles():
    kit.shared("prefix/lib/libz.so.1", 'const char *zlibVersion(void) { return "!"; }')
    source = "const char *zlibVersion(void); int Java_Both_ours(void) { return *zlibVersion() == '!'; }"
    kit.shared("prefix/lib/libours.so", source, "prefix/lib/libz.so.1")
    bundled("ours", f'version = "1"\nlibraries = ["ours"]{PATH}')
    folder = packager.fetch_bundle("dist", "1", product="ours", cache_dir="work/cache")
    Path("Both.java").write_text(JAVA)
    compile_java("Both.java")
    assert in_clean_root(jdk_home(JDKS[0]), [], "Both", *folder.glob("lib/libours-*.so")) == (0, "1\n")


def test_a_plain_name_that_the_jdk_uses_is_not_taken_from_it():
    kit.shared("prefix/lib/libzip.so.5", "int zip_open(void) { return 0; }")
    Path("p.toml").write_text(f'name = "z"\nversion = "1"\nlicense = "MIT"\nlibraries = ["zip"]{PATH}')
    (result,) = packager.make_bundles(recipe="p.toml").bundles
    assert (result.level, codes(result, "warning"), list(Path("dist").rglob("libzip.so.gz"))) == (
        "loaded",
        ["jvm-conflict"],
        [],
    )
