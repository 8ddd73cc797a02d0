"""Products are data, and several can share a dist folder, a bucket and a cache."""

import ast
import json
import re
from pathlib import Path

import pytest

import libs
import packager
from helpers import codes, result_of_one
from packager.files.resources import PACKAGE


def product_file(name, more="", platforms=("linux-cpu",), main="libmain.so"):
    tables = "".join(f'[platforms.{platform}]\npath = "in"\n' for platform in platforms)
    Path(f"{name}.toml").write_text(f'name = "{name}"\nversion = "1.0.0"\nmain = ["{main}"]\n{more}\n{tables}')
    return f"{name}.toml"


def bundle_of(recipe, **options):
    (result,) = packager.make_bundles(recipe=recipe, all_platforms=True, static=True, **options).bundles
    return result


def manifest_of(result):
    return json.loads(Path(result.target, "manifest.json").read_text())


def test_no_python_file_knows_a_product():
    texts = {
        node.value
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and "\n" not in node.value
    }
    naming = {text for text in texts if re.search("paddle|torch", text, re.IGNORECASE)}
    assert {text for text in naming if "(default: paddle)" not in text} == {"paddle", "build_paddle"}


def test_products_share_a_dist_folder_a_bucket_and_a_cache(run):
    libs.build("linux", "in/libmain.so", ["f"])
    libs.build("linux", "torch/libtorch.so", ["f"])
    assert bundle_of(product_file("one")).ok
    assert bundle_of(product_file("two")).ok
    assert packager.make_bundles(["linux-cpu"], product="pytorch", source="torch", version="9.0.0", static=True).ok
    assert run("publish", "bucket").status == 0
    assert Path("bucket/pytorch/9.0.0/files.txt").read_text().endswith("cpu/linux-x86_64/native/lib/libtorch.so.gz\n")
    for product, version in (("one", "1.0.0"), ("two", "1.0.0"), ("pytorch", "9.0.0")):
        folder = Path(run("fetch", "bucket", "--product", product, "--version", version).out.strip())
        assert folder == Path("djl", product, f"{version}-cpu-linux-x86_64").absolute()
        for place in ("bucket", "djl"):
            assert result_of_one(place, product=product).product == product
    assert len(packager.verify_load(["djl"], static=True).bundles) == 3
    assert "Choose with --product" in run("loader", "--package=a", "--url=http://x").err
    assert "two-1.0.0" in run("loader", "--package=a", "--url=http://x", "--product=two").out


def test_a_client_belongs_to_its_product(run):
    libs.build("linux", "in/libmain.so", ["f"])
    status, _, err = run("bundle", "--recipe", product_file("one"), "--client=djl-0.27")
    assert (status, "one has no clients" in err) == (2, True)
    assert "djl-0.36" in run("bundle", "--product=pytorch", "--platform=linux-cpu", "--client=djl-0.20").err


def test_a_jar_needs_a_group_of_its_own(run):
    libs.build("linux", "in/libmain.so", ["f"])
    assert "needs a group" in run("bundle", "--static", "--jar", "--recipe", product_file("one")).err


@pytest.mark.real
def test_a_runtime_is_shipped_only_when_needed_and_with_its_own_licence():
    libs.build("linux", "in/libmain.so", ["f"])
    recipe = product_file("one", 'license = "MIT"')
    assert [file.name for file in bundle_of(recipe).files] == ["libmain.so"]
    libs.build("linux", "in/libmain.so", ["f"], {"libgomp.so.1": ["omp_get_num_threads"]})
    bundle = manifest_of(bundle_of(recipe))
    assert {file["name"]: file["license"] for file in bundle["files"] if ".so" in file["name"]} == {
        "libgomp.so.1": "GPL-3.0-only WITH GCC-exception-3.1",
        "libmain.so": "MIT",
        "libpackager_helper.so": "Apache-2.0",
    }
    assert (bundle["main"], bundle["probe"]) == ("libmain.so", None)


def test_a_file_with_no_licence_is_a_warning():
    libs.build("linux", "in/libmain.so", ["f"])
    assert codes(bundle_of(product_file("one")), "warning") == ["no-license"]


def test_cuda_does_not_mean_what_paddle_opens():
    libs.build("linux", "in/libmain.so", ["f"], {"libcudart.so.12": ["cudaFree"]})
    bundle = manifest_of(bundle_of(product_file("one", 'cuda = "12.4"', ["linux-cu124"])))
    assert (bundle["runtime"], bundle["host_requirements"]) == ([], ["libcudart.so.12"])


def test_roots_are_shipped_and_large_libraries_that_are_left_out_are_named():
    for name in ("main", "second", "huge", "tiny"):
        libs.build("linux", f"in/lib{name}.so", [name])
    with Path("in/libhuge.so").open("ab") as file:
        file.truncate(30_000_000)
    result = bundle_of(product_file("one", 'roots = ["libsecond.so"]'))
    assert set(result.loads) == {"libmain.so", "libsecond.so"}
    (note,) = (note for note in result.notes if note.startswith("Left out"))
    assert "libhuge.so (30 MB)" in note
    assert "tiny" not in note


def test_list_and_workflow_take_a_product(run):
    platforms = json.loads(run("list", "--product=pytorch", "--json").out)
    assert (platforms["win-cpu"], platforms["linux-cu128"], platforms["linux-cpu-precxx11"]) == (
        ["2.7.1", "2.5.1"],
        [],
        [],
    )
    assert "packager bundle --product=pytorch" in run("workflow", "--product=pytorch").out
    assert run("list", "--product=other").status == 2
