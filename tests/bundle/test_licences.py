"""Each file of a bundle gets the licence of its own package."""

import gzip
import json
from pathlib import Path

import pytest

import libs
import packager
from packager.files import disk

PRODUCT = (
    'name = "demo"\nversion = "1"\nlicense = "Apache-2.0"\nmain = ["libmain.so"]\n[platforms.linux-cpu]\npath = "{}"'
)


def write(files):
    for name, text in files.items():
        disk.write_file(Path(name), (text if isinstance(text, str) else json.dumps(text)).encode())


def bundled(folder, library_folder, dependency="libother.so"):
    """The manifest's licences, the SBOM's components, the notices, and the warnings."""
    libs.build("linux", Path(library_folder, dependency), ["other"], soname=dependency)
    libs.build("linux", Path(library_folder, "libmain.so"), ["main"], {dependency: ["other"]})
    Path("packager.toml").write_text(PRODUCT.format(folder))
    (result,) = packager.make_bundles(recipe="packager.toml", static=True).bundles
    place = Path(result.target)
    licences = {file["name"]: file["license"] for file in json.loads((place / "manifest.json").read_text())["files"]}
    components = {each["name"]: each for each in json.loads((place / "sbom.cdx.json").read_text())["components"]}
    notices = gzip.decompress(next(place.rglob("*.txt.gz")).read_bytes()).decode()
    return licences, components, notices, [(each.code, each.file) for each in result.findings]


@pytest.mark.parametrize("folder", ["prefix", "prefix/lib"])
def test_a_conda_prefix(folder):
    record = {"name": "lzo", "version": "2.10", "build": "h0", "license": "GPL-2.0-or-later"}
    record |= {"files": ["lib/libother.so"], "extracted_package_dir": str(Path("pkgs/lzo").absolute())}
    write({"prefix/conda-meta/lzo-2.10-h0.json": record, "pkgs/lzo/info/licenses/COPYING": "Terms of lzo."})
    licences, components, notices, warnings = bundled(folder, "prefix/lib")
    assert (licences["libmain.so"], licences["libother.so"], warnings) == ("Apache-2.0", "GPL-2.0-or-later", [])
    assert components["libother.so"]["licenses"] == [{"expression": "GPL-2.0-or-later"}]
    assert (components["libother.so"]["purl"], "Terms of lzo." in notices) == ("pkg:conda/lzo@2.10?build=h0", True)


def test_a_folder_of_python_packages():
    info = "other-2.dist-info"
    write({f"site/{info}/RECORD": f"lib/libother.so,,\n{info}/LICENSE,,\n", f"site/{info}/LICENSE": "Other's terms."})
    write({f"site/{info}/METADATA": "Name: other\nLicense-Expression: LGPL-2.1-only\n"})
    licences, _, notices, _ = bundled("site", "site/lib")
    assert (licences["libother.so"], "Other's terms." in notices) == ("LGPL-2.1-only", True)


def test_a_debian_root_gives_the_text_and_never_the_products_licence():
    write({"root/var/lib/dpkg/info/other:amd64.list": "/usr/lib/libother.so\n"})
    write({"root/usr/share/doc/other/copyright": "Debian's summary."})
    licences, _, notices, warnings = bundled("root", "root/usr/lib")
    assert (licences["libother.so"], "Debian's summary." in notices) == ("NOASSERTION", True)
    assert warnings == [("no-license", "libother.so")]


def test_a_library_that_a_wheel_has_vendored_is_not_the_products():
    licences, _, _, warnings = bundled("in", "in", dependency="libgfortran-0a1b2c3d.so.5")
    assert licences["libgfortran-0a1b2c3d.so.5"] != "Apache-2.0"
    assert licences["libmain.so"] == "Apache-2.0", warnings
