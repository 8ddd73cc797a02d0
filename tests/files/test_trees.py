"""A folder, a tar, a zip and an image's layers answer the same questions in the same way."""

import tarfile
from pathlib import Path

import pytest

from helpers import need, output_of
from packager.files.archives import Archive
from packager.files.folders import RootFolder
from packager.images.layers import Layers

LINKS = {"lib": "usr/lib", "usr/lib/liba.so": "/lib/liba.so.1", "up": "../../usr/lib/liba.so.1", "loop": "loop"}


@pytest.fixture(params=["folder", "tar", "zip", "layers"])
def files(request):
    Path("root/usr/lib").mkdir(parents=True)
    Path("root/usr/lib/liba.so.1").write_text("a")
    Path("root/usr/lib/liba.so.1").chmod(0o755)
    for name, target in LINKS.items():
        Path("root", name).symlink_to(target)
    if request.param == "folder":
        return RootFolder(Path("root").absolute())
    if request.param == "zip":
        output_of(
            need("cmake"),
            "-E",
            "tar",
            "cf",
            "../archive",
            "--format=zip",
            "usr",
            *LINKS.keys() - {"usr/lib/liba.so"},
            cwd="root",
        )
    else:
        with tarfile.open("archive", "w") as archive:
            archive.add("root", ".")
    if request.param == "layers":
        layers = Layers(Path("scratch"), "image", 0)
        layers.add([Path("archive")])
        return layers
    return Archive(Path("archive"), Path("scratch"), lambda _: True)


def test_links_are_followed_within_the_tree(files):
    assert [files.text_of(path) for path in ("/lib/liba.so", "up", "loop", "gone")] == ["a", "a", "", ""]
    assert sorted(files.paths) == ["up", "usr/lib/liba.so", "usr/lib/liba.so.1"]
    assert files.file_at("lib/liba.so").read_text() == "a"


def test_folders_and_modes(files):
    assert (files.has_folder("lib"), files.has_file("lib"), files.is_executable("up")) == (True, False, True)
    assert files.matching("lib/*.1") == ["/lib/liba.so.1"]
