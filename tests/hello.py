"""A small JNI product, com.example.Hello. Its library needs a second one, and its JNI_OnLoad looks up its class."""

from pathlib import Path

import libs
import packager
from jvms import compile_java
from packager.systems.platforms import parse_platform

# GetEnv and FindClass are both entry 6 of their function tables.
C_SOURCE = """
#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT
#endif
static int calls;
EXPORT int Java_com_example_Hello_count(void *env, void *owner) { return calls += one(); }
EXPORT int JNI_OnLoad(void ***vm, void *reserved) {
    void ***env;
    ((int (*)(void *, void *, int))(*vm)[6])(vm, &env, 0x10008);
    return ((void *(*)(void *, const char *))(*env)[6])(env, "com/example/Hello") ? 0x10008 : -1;
}
"""
JAVA_SOURCE = """package com.example;
public class Hello {
    static final java.nio.file.Path FOLDER = NativeLoader.load();
    public static native int count();
    public static void main(String[] args) {
        System.out.println("count " + count() + " in " + FOLDER);
        if (!System.getProperty("fail", "FAILURE").isEmpty()) throw new IllegalStateException("FAILURE");
    }
}
"""
PRODUCT_FILE = """name = "hello"
version = "1.0.0"
license = "MIT"
main = ["libhello.so", "hello.dll", "libhello.dylib"]
classpath = ["classes"]
smoke = "com.example.Hello"
"""


def write_product(*platforms, failure="", maven='maven = { group = "com.acme" }', padding=0):
    """Writes libraries, classes and packager.toml into the current folder."""
    tables = ""
    for platform in platforms:
        os, arch, *_ = parse_platform(platform)
        folder, dependency = Path("build", platform), libs.NAMES[os].format("one")
        soname = f"@rpath/{dependency}" if os == "osx" else dependency
        one = libs.build(os, folder / dependency, ["one"], soname=soname, arch=arch)
        one.write_bytes(one.read_bytes() + bytes(padding))
        libs.build(os, folder / libs.NAMES[os].format("hello"), [], {soname: ["one"]}, arch=arch, code=C_SOURCE)
        tables += f'[platforms.{platform}]\npath = "build/{platform}"\n'
    Path("packager.toml").write_text(f"{PRODUCT_FILE}{maven}\n{tables}")
    Path("NativeLoader.java").write_text(packager.generate_loader("com.example", product="hello"))
    Path("Hello.java").write_text(JAVA_SOURCE.replace("FAILURE", failure))
    compile_java("Hello.java", "NativeLoader.java")
    return Path("packager.toml")
