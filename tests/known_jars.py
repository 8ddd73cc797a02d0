"""For each entry of platforms/libraries, a real class path that has it. The jar with the native code comes first."""

import zipfile
from pathlib import Path

from packager.binary.headers import HEAD_SIZE, identify
from packager.jvm.known_libraries import builtin_libraries
from packager.sources import download, tools
from pinned import pinned_file

NETTY = [
    "netty-unix",
    "netty-transport",
    "netty-buffer",
    "netty-common",
    "netty-resolver",
    "netty-handler",
    "netty-codec-base",
]
DJL = ["djl-api-0-33", "slf4j", "gson"]
JARS = {
    "snappy-java": ["snappy"],
    "zstd-jni": ["zstd"],
    "lz4-java": ["lz4"],
    "Brotli4j": ["brotli4j-linux", "brotli4j", "brotli4j-service", "netty-buffer"],
    "aircompressor": ["aircompressor"],
    "sqlite-jdbc": ["sqlite"],
    "RocksDB": ["rocksdb"],
    "DuckDB": ["duckdb"],
    "leveldbjni": ["leveldb"],
    "H3": ["h3"],
    "JNA": ["jna"],
    "jffi": ["jffi-native", "jffi"],
    "JavaCPP": ["javacpp-linux", "javacpp"],
    "JavaCPP's OpenBLAS": ["openblas-linux", "openblas", "javacpp"],
    "LWJGL": ["lwjgl-linux", "lwjgl"],
    "ONNX Runtime": ["onnxruntime-1-24"],
    "XGBoost": ["xgboost", "commons-logging"],
    "DJL's tokenizers": ["tokenizers", *DJL],
    "netlib's BLAS": ["blas", "f2j"],
    "netlib's LAPACK": ["lapack", "blas", "f2j"],
    "netlib's ARPACK": ["arpack", "blas", "f2j"],
    "JVector": ["jvector", "slf4j"],
    "Tess4J": ["tess4j", "jna", "slf4j", "commons-io"],
    "Lept4J": ["lept4j", "jna", "slf4j", "commons-io"],
    "Netty's epoll": ["epoll", "epoll-classes", *NETTY],
    "Netty's io_uring": ["uring", "uring-classes", *NETTY],
    "Netty's kqueue": ["kqueue", "kqueue-classes", *NETTY],
    "Netty's DNS resolver for macOS": [
        "dns-macos",
        "dns-macos-classes",
        "netty-resolver-dns",
        "netty-codec-dns",
        *NETTY,
    ],
    "netty-tcnative": ["boringssl", "tcnative-classes", *NETTY],
    "Netty's QUIC": ["quic", "quic-classes", *NETTY],
    "JLine": ["jline", "jline-terminal", "jline-terminal-jni"],
    "Jansi": ["jansi"],
    "junixsocket": ["junixsocket-native-common", "junixsocket"],
    "jSerialComm": ["jserialcomm"],
    "Conscrypt": ["conscrypt"],
    "AWS CRT": ["aws-crt"],
    "Corretto's crypto provider": ["corretto"],
    "Commons Crypto": ["commons-crypto"],
    "async-profiler": ["async-profiler"],
    "SWT": ["swt"],
}
KNOWN = {library.name: library for library in builtin_libraries() if library.class_name or library.files}
NEEDS_JAVA_22 = ("aircompressor",)
# Each is a name and a class path: those above that have a call, and other jars that an entry covers.
WITH_CALLS = [
    *((name, jars) for name, jars in JARS.items() if KNOWN[name].load),
    ("lz4-java", ["lz4-yawk"]),
    ("Netty's epoll, netty-tcnative", ["grpc"]),
]


def paths(names):
    return [download.cached(tools.pinned_tools()[name][0]) if name == "jna" else pinned_file(name) for name in names]


def copy_of(jar, renamed=str, keeping=lambda name, data: True):
    """In the current folder."""
    with zipfile.ZipFile(jar) as source, zipfile.ZipFile(jar.name, "w") as copy:
        for name in source.namelist():
            if keeping(name, data := source.read(name)):
                copy.writestr(renamed(name), data)
    return Path(jar.name).absolute()


def without_native_code(jar):
    return copy_of(jar, keeping=lambda _, data: not identify(data[:HEAD_SIZE]))
