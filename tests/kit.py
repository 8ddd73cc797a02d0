"""A small installed package, `kit`. It has a library, a plug-in, a program and data, and its prefix compiled in."""

import json
from pathlib import Path

from helpers import need, output_of
from packager.files import disk

GREETING = "hello from the data"
PLACEHOLDER = "/build/host_env".ljust(255, "x")  # what conda builds a package for
LIBRARY = """
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
int base(void);
/* As in a file that conda has installed, each path is followed by the room that its placeholder took. */
static const char greeting_path[400] = PREFIX "/share/kit/greeting.txt";
static const char plug_in_path[400] = PREFIX "/lib/kit/plug.so";
static int call(const char *file, const char *name) {
    void *library = dlopen(file, RTLD_NOW);
    return library ? ((int (*)(void))dlsym(library, name))() : -1;
}
const char *kit_greeting(void) {
    static char line[80] = "no data";
    FILE *file = fopen(greeting_path, "r");
    return file ? fgets(line, sizeof line, file) : line;
}
const char *kit_variable(void) { return getenv("KIT_HOME") ? getenv("KIT_HOME") : "unset"; }
int kit_base(void) { return base(); }
int kit_plug_in(void) { return call(plug_in_path, "plug"); }
int kit_late(void) { return call("liblate.so.2", "late"); }
int Java_UseKit_answer(void) { return base(); }
"""
PROGRAM = """
#include <stdio.h>
const char *kit_greeting(void), *kit_variable(void);
extern int base_variable;
int main(void) { return printf("%s, %d, %s\\n", kit_greeting(), base_variable, kit_variable()) < 0; }
"""
KEYS = """version = "1.0"
license = "MIT"
libraries = ["kit"]
programs = ["kit"]
data = ["share/extra"]
environment = { KIT_HOME = "{root}/share/kit" }
"""


def compile_c(path, source, *flags, compiler="gcc"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    language = "-xc++" if "++" in compiler else "-xc"
    output_of(need(compiler), "-g", "-o", path, language, "-", "-xnone", *flags, input=source)


def shared(path, source, *flags, **options):
    compile_c(path, source, "-shared", "-fPIC", f"-Wl,-soname,{Path(path).name}", *flags, **options)


def install(prefix, *, base=42, built_for=None, with_records=True):
    """`built_for` is the folder that its files name, if that is not `prefix`."""
    prefix = Path(prefix).absolute()
    lib, named = prefix / "lib", built_for or prefix
    shared(lib / "libbase.so.1", f"int base_variable = {base}; int base(void) {{ return base_variable; }}")
    shared(lib / "liblate.so.2", "int late(void) { return 2; }")
    shared(lib / "libunused.so.1", "int unused(void) { return 0; }")
    shared(lib / "kit/plug.so", "int base(void); int plug(void) { return base() + 1; }", lib / "libbase.so.1")
    rpath = f"-Wl,-rpath,{named}/lib"
    shared(lib / "libkit.so.1", LIBRARY, f'-DPREFIX="{named}"', lib / "libbase.so.1", rpath)
    (lib / "libkit.so").symlink_to("libkit.so.1")
    compile_c(prefix / "bin/kit", PROGRAM, "-no-pie", lib / "libkit.so.1", lib / "libbase.so.1", rpath)
    texts = {
        "share/kit/greeting.txt": GREETING,
        "share/extra/settings.conf": f"folder={named}/share/kit\n",
        "share/extra/run me.sh": "#!/bin/sh\n",
        "share/extra/.hidden/数据.gz": "not compressed",
        "share/extra/empty": "",
        "share/doc/kit/LICENSE": "The licence of kit.",
    }
    for name, text in texts.items():
        disk.write_file(prefix / name, text.encode())
    (prefix / "share/extra/run me.sh").chmod(0o755)
    if with_records:
        record = {"name": "kit", "version": "1.0", "build": "0", "license": "MIT", "files": list(disk.walk(prefix))}
        disk.write_file(prefix / "conda-meta/kit-1.0-0.json", json.dumps(record).encode())
    return prefix
