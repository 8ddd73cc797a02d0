"""Every finding's code, with its title, usual severity and explanation. The manual's tables are made from it."""

from enum import StrEnum
from typing import Literal, Self

Severity = Literal["error", "incomplete", "warning", "accepted"]


class Code(StrEnum):
    """A member is its code as text. An error becomes a warning where the policy finds a reason."""

    heading: str
    severity: Severity
    explanation: str

    def __new__(cls, code: str, severity: Severity = "error", heading: str = "", explanation: str = "") -> Self:
        member = str.__new__(cls, code)
        member._value_ = code
        member.severity, member.heading, member.explanation = severity, heading, explanation
        return member

    MISSING_DEPENDENCY = (
        "missing-dependency",
        "error",
        "A library is missing",
        "A library that is linked, delay-loaded or opened at run time is neither among the files nor on the system."
        " Typical: `libgomp.so.1`, `VCOMP140.DLL`, `/opt/homebrew/...`.",
    )
    UNREACHABLE_DEPENDENCY = (
        "unreachable-dependency",
        "error",
        "A library is out of reach",
        "It is there, but the dynamic linker does not look there, or a manifest hides it. This is the usual cause "
        "of Windows' 'Can't find dependent libraries'.",
    )
    MISSING_SYMBOL = (
        "missing-symbol",
        "error",
        "An import is not exported",
        "No loaded library exports an imported name, version or ordinal, or a name that a class looks up through "
        "`java.lang.foreign`. The message says whether the load fails, or a later call. A warning in a jar for a "
        "lazily bound function that is known not to matter.",
    )
    WRONG_ARCHITECTURE = (
        "wrong-architecture",
        "error",
        "Built for another machine",
        "The file is for another CPU, word size or OS.",
    )
    MALFORMED_BINARY = (
        "malformed-binary",
        "error",
        "Not a loadable library",
        "It is truncated, is not a library, has misaligned segments, or breaks a rule of dyld.",
    )
    NO_DLOPEN = (
        "no-dlopen",
        "error",
        "It cannot be opened at run time",
        "It was linked with `-z nodlopen`, or macOS's like of it.",
    )
    OVERWRITTEN_HEADERS = (
        "overwritten-headers",
        "error",
        "Its headers are overwritten",
        "Its program headers lie under `.bss`, so a C++ exception aborts the JVM.",
    )
    MISPLACED_BUNDLE = (
        "misplaced-bundle",
        "error",
        "A bundle is in the wrong folder",
        "Its folder names another platform, product or version than its manifest.",
    )
    NEEDS_NEWER_OS = (
        "needs-newer-os",
        "error",
        "The system is too old",
        "It needs more than the `--system` has, or than `--min-os` or `min_os` allows. A warning for a dylib that "
        "only names a newer macOS.",
    )
    PRIVATE_SYSTEM_SYMBOL = (
        "private-system-symbol",
        "error",
        "A private import",
        "It has a strong `GLIBC_PRIVATE` import, which any release of glibc may drop.",
    )
    EXECUTABLE_STACK = (
        "executable-stack",
        "error",
        "It asks for an executable stack",
        "glibc 2.41 refuses that. A warning on an older system, and for a jar with no `--system`.",
    )
    BAD_SIGNATURE = (
        "bad-signature",
        "error",
        "Its signature is not valid",
        "A Mach-O file changed after signing, or arm64 code is unsigned.",
    )
    NAME_CLASH = (
        "name-clash",
        "error",
        "Two files have one name",
        "Two different files answer to one name, or two names differ only by case.",
    )
    MISSING_FILE = (
        "missing-file",
        "error",
        "A file is missing",
        "A manifest, an index, a jar or a class names a file that is absent, or the entry is absent. A warning for "
        "DJL's JNI library in a cache.",
    )
    CHECKSUM_MISMATCH = (
        "checksum-mismatch",
        "error",
        "A file has changed",
        "It is not what the manifest describes, or a `.gz` has more than one member.",
    )
    LOAD_FAILED = (
        "load-failed",
        "error",
        "The load test failed",
        "It failed, crashed or hung. The message quotes the cause.",
    )
    RUN_FAILED = (
        "run-failed",
        "error",
        "The smoke test failed",
        "It loaded, and the smoke test failed. Typical: mklml cannot be opened.",
    )
    HOST_LEAK = (
        "host-leak",
        "error",
        "It used this machine's library",
        "The load test mapped a library that a clean system lacks.",
    )
    CLIENT_MISMATCH = (
        "client-mismatch",
        "error",
        "It does not suit that DJL",
        "That DJL has no JNI library for the CPU, or cannot use CUDA. A warning for another version of the product,"
        " or a DJL that was not named.",
    )
    UNSUPPORTED_PLATFORM = (
        "unsupported-platform",
        "error",
        "Nothing for this platform",
        "There is native code, but none for this OS and CPU, or a jar for another OS has no counterpart for this one.",
    )
    MISSING_JNI_METHOD = (
        "missing-jni-method",
        "error",
        "Native methods cannot bind",
        "The class was shaded, the exports have C++ names, or it is of another version. A warning if only some "
        "methods are missing.",
    )
    PAGE_ALIGNMENT = (
        "page-alignment",
        "error",
        "Aligned for small pages",
        "An Arm library cannot load on a kernel with 64 KB pages. A warning unless the system has one.",
    )
    STATIC_TLS = (
        "static-tls",
        "error",
        "It needs static thread-local storage",
        "musl refuses that in a library that is loaded late. A warning on glibc, which has a small reserve.",
    )
    NEEDS_CPU_FEATURE = (
        "needs-cpu-feature",
        "error",
        "The CPU is too old",
        "It died on an instruction that the CPU lacks.",
    )
    NOEXEC_MOUNT = ("noexec-mount", "error", "Its folder forbids execution", "It lies on a mount with `noexec`.")
    UNREADABLE_TARGET = (
        "unreadable-target",
        "error",
        "A target cannot be read",
        "Something that was named is absent or damaged. The rest is still checked. A warning for an entry of a jar's "
        "`Class-Path`, which Java ignores.",
    )
    LEVEL_NOT_REACHED = (
        "level-not-reached",
        "error",
        "The check did not go far enough",
        "`--require` was not met. A note says why.",
    )
    MISSING_FONTS = (
        "missing-fonts",
        "error",
        "Text cannot be drawn",
        "The application's own classes draw or measure text, and the system lacks the JDK's font libraries or any "
        "font. A warning if only a dependency does, or if that depends on which JDK is added to a named system.",
    )
    MISSING_JVM = (
        "missing-jvm",
        "error",
        "Its JVM is absent or cannot start",
        "An image or a root folder has no JVM where it should, or that JVM does not start. A warning if a `--system` "
        "has none at all, so that a smoke test cannot run there.",
    )
    CANNOT_EXTRACT = (
        "cannot-extract",
        "error",
        "There is nowhere to put a library",
        "A loader finds no folder that it can write to and load from: its folder is absent, read-only, mounted "
        "`noexec` or closed to the user. A warning where a setting could not be checked.",
    )
    PERMISSION_DENIED = (
        "permission-denied",
        "error",
        "The user may not use a file",
        "The image's user cannot read a jar or a library, or run the JVM or a start script.",
    )
    MISSING_MODULE = (
        "missing-module",
        "error",
        "The JVM lacks a module",
        "A loader needs a module of the JDK, such as `java.logging`, that jlink has left out. Or a headless JRE "
        "lacks one of the JDK's own libraries.",
    )
    NATIVE_ACCESS_DENIED = (
        "native-access-denied",
        "error",
        "The JVM refuses native access",
        "Java runs with `--illegal-native-access=deny` (JEP 472), and nothing grants access to the jar.",
    )
    NEEDS_NEWER_JVM = (
        "needs-newer-jvm",
        "error",
        "The JVM is too old",
        "The main class, a class with native methods or an option of the JVM needs a later Java.",
    )
    STALE_COPY = (
        "stale-copy",
        "error",
        "A setting leads to another file than the jar's",
        "A loader takes a copy that `extract` wrote from another version of the jar. A warning for any other copy "
        "that differs.",
    )
    LIBRARY_NOT_FOUND = (
        "library-not-found",
        "error",
        "Java never finds a library",
        "A name that is given to `System.loadLibrary`, JNA, JNR or `java.lang.foreign` leads to no file where that "
        "loader looks, or the application calls native methods that have no library. A warning if it is not sure "
        "that the code runs, or if something else may lead the loader there.",
    )
    UNKNOWN_COMMAND = (
        "unknown-command",
        "incomplete",
        "How Java starts is not known",
        "An image has no command, or a start script that is too intricate to read and was not seen to start Java.",
    )
    UNKNOWN_VALUE = (
        "unknown-value",
        "incomplete",
        "A value is not known",
        "A Secret, a ConfigMap or a volume that was not given decides the result.",
    )
    UNKNOWN_LIBRARY = (
        "unknown-library",
        "incomplete",
        "A library's name is not known",
        "One of the application's own classes loads a library whose name it works out at run time.",
    )
    NO_RUN = (
        "no-run",
        "incomplete",
        "The command has shown nothing",
        "The command of `--run` fails, runs no class of the application, or cannot be watched on this machine.",
    )
    NO_LOAD_TEST = (
        "no-load-test",
        "incomplete",
        "A load test could not be made",
        "`--load-test` or a smoke test asked for one, and this machine cannot load that code.",
    )
    UNCHECKED_JARS = (
        "unchecked-jars",
        "incomplete",
        "Jars with native code were not checked",
        "The main class loads classes in a way of its own, and the image has such jars that are not on the class path.",
    )
    NO_NATIVE_LIBRARY = (
        "no-native-library",
        "warning",
        "Native methods have no library",
        "No library on the class path implements them, and it is not sure that the application calls them.",
    )
    UNUSED_ACCEPTANCE = (
        "unused-acceptance",
        "warning",
        "An exception is not needed",
        "An accepted finding or an `--ignore` pattern matches nothing.",
    )
    EXPIRED_ACCEPTANCE = (
        "expired-acceptance",
        "warning",
        "An accept entry has expired",
        "The date in its `expires` has passed, so the finding that it matches counts again.",
    )
    SHADOWED_LIBRARY = (
        "shadowed-library",
        "warning",
        "One jar hides another's library",
        "Two jars hold different files at one path. A JVM takes the first.",
    )
    ASSUMED_PRELOAD = (
        "assumed-preload",
        "warning",
        "It relies on an unrelated jar",
        "It loads only if the application has first loaded a library of a jar from another project.",
    )
    FOREIGN_SEARCH_PATH = (
        "foreign-search-path",
        "warning",
        "A search path of another machine",
        "A search path depends on the machine, or an install name is a folder.",
    )
    OLD_JDK_RUNTIME = (
        "old-jdk-runtime",
        "warning",
        "The C++ runtime may be too old",
        "Code from MSVC 14.40 or later uses `msvcp140.dll`, of which many JDKs load an older copy first; or the "
        "bundled copy is older than its user.",
    )
    JDK_RUNTIME = (
        "jdk-runtime",
        "warning",
        "It relies on the JDK's C++ runtime",
        "A DLL that cannot be edited needs Visual C++ files that most JDKs ship.",
    )
    UNCHECKED_IMPORTS = (
        "unchecked-imports",
        "warning",
        "Some imports were not checked",
        "Only a library of the host, such as the GPU driver, can supply them.",
    )
    SIGNATURE_REPLACED = (
        "signature-replaced",
        "warning",
        "A signature was replaced",
        "`bundle` had to edit a Mach-O file that had a Developer ID signature.",
    )
    NO_LICENSE = ("no-license", "warning", "No licence is known", "`bundle` knows no licence for a file.")
    MULTIPLE_OPENMP = (
        "multiple-openmp",
        "warning",
        "Two OpenMP runtimes",
        "Both are loaded, as is usual in builds with Intel's MKL.",
    )
    NON_ASCII_PATH = (
        "non-ascii-path",
        "warning",
        "The path is not ASCII",
        "The Windows JVM cannot load from a path that the system code page cannot spell.",
    )
    DENIED_LICENSE = (
        "denied-license",
        "error",
        "A licence is not allowed",
        "`bundle` would ship a package whose licence `deny_licenses` names. The chain shows what brings it in.",
    )
    BUNDLE_COLLISION = (
        "bundle-collision",
        "error",
        "Two jars have a bundle of one name",
        "A jar of packager 0.4.0 or earlier would load the other's libraries. A warning for two releases of one group.",
    )
    JVM_CONFLICT = (
        "jvm-conflict",
        "error",
        "The JDK may have loaded another copy",
        "A shipped library has the name of one that a JDK loads itself, and a process keeps only the first of a name. "
        "An error where the other copy is too old, as `libstdc++.so.6` often is on Debian's JDK. Otherwise a warning.",
    )
    UNREACHABLE_DATA = (
        "unreachable-data",
        "warning",
        "A compiled-in path leads nowhere",
        "A file has a folder of the build machine compiled in, and `bundle` cannot write the bundle's folder there.",
    )
    DUPLICATE_LIBRARY = (
        "duplicate-library",
        "warning",
        "Unused copies",
        "The folder has unused copies of a loaded library.",
    )
    INDEX_FORMAT = (
        "index-format",
        "warning",
        "DJL misreads the index",
        "`files.txt` has a BOM, stray spaces or lone CRs.",
    )
