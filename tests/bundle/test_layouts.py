"""The built-in recipes on small stand-ins for whatever a Paddle build leaves."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

import packager
from helpers import codes, result_of_one
from libs import build

MAIN = "libpaddle_inference.so"


def bundle(run, *options, platform="linux-cpu"):
    return run("bundle", "--static", "--platform", platform, "--from", "in", *options)


def shipped():
    (path,) = Path("dist").rglob("manifest.json")
    return json.loads(path.read_text())


def mkl_build(main, third_party):
    build("linux", f"in/{main}", ["p"], {"libiomp5.so": ["omp"], "libdnnl.so.2": ["dnnl"]})
    build("linux", f"in/{third_party}/libiomp5.so", ["omp"])
    build("linux", f"in/{third_party}/libmklml_intel.so", ["gemm"], {"libiomp5.so": ["omp"]})
    real = build("linux", f"in/{third_party}/libdnnl.so.2.7", ["dnnl"], soname="libdnnl.so.2")
    real.with_name("libdnnl.so.2").symlink_to(real.name)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("main", "third_party"),
    [
        (
            "fluid_inference_install_dir/paddle/lib/libpaddle_fluid.so",
            "fluid_inference_install_dir/third_party/install/x/lib",
        ),
        (
            f"a/b/paddle_inference_install_dir/paddle/lib/{MAIN}",
            "a/b/paddle_inference_install_dir/third_party/install/x",
        ),
        (f"paddle/fluid/inference/{MAIN}", "third_party/install/mkldnn"),
        (f"lib64/{MAIN}", "lib64"),
        ("paddle/base/libpaddle.so", "paddle/libs"),
        (f"native/lib/{MAIN}", "native/lib"),
    ],
)
def test_layouts(run, main, third_party, packed):
    mkl_build(main, third_party)
    build("linux", "in/third_party/mkldnn/src/libdnnl.so.2", ["an_unfinished_copy"])
    source = shutil.make_archive("package", "xztar", "in") if packed else "in"
    assert bundle(run, "--version=2.5.0", "--from", source).status == 0
    assert shipped()["load_order"] == ["libiomp5.so", "libdnnl.so.2", "libmklml_intel.so", MAIN]


def test_an_openblas_build_needs_no_mklml_and_an_mkl_build_does(run):
    build("linux", f"in/paddle/lib/{MAIN}", ["p"])
    Path("in/version.txt").write_bytes(b"\xef\xbb\xbfPaddle version: 3.1.0\r\nWITH_MKL: OFF\r\n")
    assert bundle(run).status == 0
    assert (shipped()["version"], shipped()["load_order"]) == ("3.1.0", [MAIN])
    Path("in/version.txt").write_text("WITH_MKL: ON\n")
    assert "opens libmklml_intel.so at run time" in bundle(run, "--version=3.1.0").out
    assert "--version" in bundle(run).err


@pytest.mark.parametrize(
    ("file", "text", "platform", "message"),
    [
        ("version.txt", "WITH_GPU: ON\nCUDA version: 11.2\n", "linux-cpu", "a CUDA 11.2 build"),
        ("version.txt", "WITH_GPU: ON\nCUDA version: 11.2\n", "linux-cu102", "for CUDA 11.2"),
        ("CMakeCache.txt", "CUDA_VERSION:STRING=11.2\nWITH_GPU:BOOL=OFF\n", "linux-cu112", "a CPU build"),
        ("CMakeCache.txt", "CUDA_VERSION:STRING=12.0\nWITH_GPU:BOOL=ON\n", "linux-cu126", "for CUDA 12.0"),
        ("paddle/lib/paddlepaddle.properties", "classifier=cu101-linux-x86_64\n", "linux-cu102", "for CUDA 10.1"),
    ],
)
def test_a_mismatch_is_refused(run, file, text, platform, message):
    build("linux", f"in/paddle/lib/{MAIN}", ["p"])
    Path("in", file).write_text(text)
    status, _, err = bundle(run, "--version=2.5.0", platform=platform)
    assert (status, message in err) == (1, True)


@pytest.fixture
def cuda_build():
    build("linux", f"in/paddle/lib/{MAIN}", ["p"], {"libcudart.so.11.0": ["cudaMalloc"]})
    Path("in/CMakeCache.txt").write_text("WITH_GPU:BOOL=ON\nCUDA_VERSION:STRING=10.1\n")


def test_cuda_is_the_hosts_by_default(run, cuda_build):
    assert bundle(run, "--version=2.5.0", platform="linux-cu101").status == 0
    assert {"libcudart.so.11.0", "libcublas.so", "libcuda.so"} < set(shipped()["host_requirements"])
    result = result_of_one("dist", static=False)
    assert (result.ok, result.level, "libcudart.so.11.0" in result.host_missing) == (True, "static", True)


def test_builds_for_pip_ask_for_versioned_names(run, cuda_build):
    Path("in/CMakeCache.txt").write_text("WITH_GPU:BOOL=ON\nWITH_PIP_CUDA_LIBRARIES:BOOL=ON\n")
    assert bundle(run, "--version=3.0.0", platform="linux-cu118").status == 0
    assert {"libcublas.so.11", "libcudnn.so.8"} < set(shipped()["host_requirements"])


def test_cuda_from_a_toolkit_is_shipped_unmodified_without_the_driver(run, cuda_build):
    for name in (
        "cudnn.so.7",
        "curand.so.10",
        "cusolver.so.10",
        "cusparse.so.10",
        "cufft.so.10",
        "cublasLt.so.10",
        "cuda.so",
    ):
        build("linux", f"kit/lib64/lib{name}", ["f"], soname=f"lib{name}")
    build("linux", "kit/lib64/libcudart.so.11.0", ["cudaMalloc"])
    assert "libcublas.so at run time" in bundle(run, "--version=2.5.0", "--cuda-from=kit", platform="linux-cu101").out
    cublas = build("linux", "kit/lib64/libcublas.so.10", ["b"], {"libcublasLt.so.10": ["f"]}, soname="libcublas.so.10")
    assert "stand-alone distribution" in bundle(run, "--version=2.5.0", "--cuda-from=kit", platform="linux-cu101").out
    assert shipped()["host_requirements"] == ["libcuda.so", "libcupti.so", "libnccl.so"]
    assert gzip.decompress(next(Path("dist").rglob("libcublas.so.gz")).read_bytes()) == cublas.read_bytes()
    assert any("No GPU was used" in note for note in result_of_one("dist", static=False).notes)
    Path("kit/version.txt").write_text("CUDA Version 10.2.89\n")
    assert "for CUDA 10.2" in bundle(run, "--version=2.5.0", "--cuda-from=kit", platform="linux-cu101").err


def test_the_djl_snapshot_has_its_own_tree_and_cache_folder(run):
    build("win", "in/paddle/lib/paddle_inference.dll", ["p"])
    assert bundle(run, "--version=2.0.0", "--client=djl-0.10-snapshot", platform="win-cpu").status == 0
    assert "win/cpu/paddle_fluid.dll.gz" in Path("dist/paddlepaddle-2.0.0/files.txt").read_text().split()
    packager.publish_dist("published")
    for version in ("2.0.0", "2.0.0-SNAPSHOT"):
        folder = packager.fetch_bundle("published", version, platform="win-cpu")
        assert (folder.parent.name, folder.name) == ("paddle", "2.0.0-SNAPSHOT-cpu-win-x86_64")
    (finding,) = result_of_one(folder, client="djl-pre").findings
    assert (finding.severity, finding.file) == ("warning", "0.10.0-SNAPSHOT-cpu-djl_paddle.dll")


def test_a_client_that_cannot_use_a_bundle_is_named_at_bundle_time(run):
    build("win", "in/paddle/lib/paddle_inference.dll", ["p"])
    status, out, _ = bundle(run, "--version=2.0.2", "--client=djl-0.14", platform="win-cpu")
    assert (status, "openblas.dll is always loaded first by DJL 0.12 to 0.16" in out) == (1, True)
    (result,) = packager.make_bundles("win-cpu", source="in", version="2.0.2", static=True).bundles
    assert (result.ok, set(codes(result, "warning"))) == (True, {"client-mismatch"})
    assert len([finding for finding in result.findings if finding.file == "openblas.dll"]) == 2
