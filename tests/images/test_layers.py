"""How an image's layers add up, and its limits."""

import tarfile
import time
from pathlib import Path

import pytest
import zstandard

from apps import LINUX, checked, found, jar, library
from helpers import need, output_of
from image_builder import Folder, Link, image, tar_of, without
from packager.errors import PackagerError
from packager.images.layers import Layers
from packager.images.users import User

LINKER = "lib64/ld-linux-x86-64.so.2"
DIRECTORY = Folder(0o755)
CASES = {
    "a folder over a link": [{"real/a": b"1", "lib": Link("real")}, {"lib": DIRECTORY, "lib/b": b"2"}],
    "a file over a folder": [{"lib/a": b"1"}, {"lib": b"2"}],
    "a link over a folder": [{"lib/a": b"1", "real/b": b"2"}, {"lib": Link("real")}],
    "a file through a link": [{"real/a": b"1", "lib": Link("/real")}, {"lib/b": b"2"}],
    "a whiteout after its own file": [{"a": b"1", "b": b"1"}, {"a": b"2", **without("a", "b")}],
    "an opaque folder": [
        {"lib/a": b"1", "lib/sub/b": b"1"},
        {"lib": DIRECTORY, "lib/c": b"2", "lib/.wh..wh..opq": b""},
    ],
    "an opaque folder over a link": [
        {"real/a": b"1", "lib": Link("real")},
        {"lib": DIRECTORY, "lib/.wh..wh..opq": b""},
    ],
    "a link that leads out": [{"out": Link("../../.."), "out/a": b"1", "../b": b"2"}],
}


def added_up(layers):
    files = Layers(Path("scratch"), "image", 0)
    files.add(layers)
    files.complete(User())
    return files.top


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_layers_add_up_as_umoci_unpacks_them(case):
    umoci, layers = need("umoci"), []
    output_of(umoci, "init", "--layout=oci")
    output_of(umoci, "new", "--image=oci:a")
    for number, files in enumerate(CASES[case]):
        layers.append(Path(f"{number}.tar"))
        layers[-1].write_bytes(tar_of(files=files))
        output_of(umoci, "raw", "add-layer", "--image=oci:a", layers[-1])
    output_of(umoci, "raw", "unpack", "--rootless", "--image=oci:a", "theirs")
    ours = added_up(layers)
    assert every_file(ours) == every_file(Path("theirs"))
    assert all(path.resolve().is_relative_to(ours) for path in ours.rglob("*"))


def every_file(top):
    return {
        str(path.relative_to(top)): path.read_bytes()
        for path in top.rglob("*")
        if path.is_file() and not path.is_symlink()
    }


def small_root(**libraries):
    return {
        LINKER: library("f"),
        "tmp": Folder(0o1777),
        **{f"usr/lib/{name}": data for name, data in libraries.items()},
    }


def test_a_library_of_the_image_lacks_its_own_dependency():
    extra = library("extra", needs={"libgone.so.1": ["gone"]})
    app = jar(files={LINUX: library(needs={"libextra.so.1": ["extra"]})})
    files = small_root(**{"libextra.so.1": extra})
    (finding,) = checked(app, system=image("broken", on=files))[0].findings
    assert (finding.code, finding.chain[-2:]) == ("missing-dependency", ("libextra.so.1", "libgone.so.1"))
    assert found(checked(app, system=image("whole", {"usr/lib/libgone.so.1": library("gone")}, on=files))) == []


def test_an_absolute_search_path_leads_into_the_image():
    app = jar(files={LINUX: library(needs={"libextra.so.1": ["extra"]}, flags=["-rpath=/opt/own"])})
    assert found(checked(app, system=image("without", on=small_root()))) == ["missing-dependency"]
    assert found(checked(app, system=image("with", {"opt/own/libextra.so.1": library("extra")}, on=small_root()))) == []


def test_an_export_with_odd_names():
    files = small_root() | {"manifest.json": b"{}", "usr/share/man/B::Deparse.3pm.gz": b"", "x" * 300: b""}
    files |= {"usr/lib/libextra.so.1": Link("libextra-1.2.release"), "usr/lib/libextra-1.2.release": library("extra")}
    Path("export.tar").write_bytes(tar_of(files=files | {"loop": Link("loop")}))
    app = jar(files={LINUX: library(needs={"libextra.so.1": ["extra"]})})
    assert found(checked(app, system="export.tar")) == []
    assert (added_up([Path("export.tar")]) / "usr/lib/libextra.so.1").is_file()


def many_files():
    header = tarfile.TarInfo("a").tobuf()
    return (header * 10_000 for _ in range(200))


def one_huge_file():
    entry = tarfile.TarInfo("a")
    entry.size = 3 << 30
    return [entry.tobuf(), *[bytes(1 << 24)] * 192]


@pytest.mark.slow
@pytest.mark.parametrize("content", [many_files, one_huge_file])
def test_an_image_past_the_limits_is_refused_quickly(content):
    with zstandard.open("layer.tar.zst", "wb") as layer:
        for data in (*content(), bytes(1024)):
            layer.write(data)
    started = time.process_time()
    with pytest.raises(PackagerError, match="is above the limits"):
        checked(jar(), system=image("image", on=Path("layer.tar.zst")))
    assert time.process_time() - started < 15
