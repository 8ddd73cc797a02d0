import os
import subprocess
import sys
from typing import NamedTuple

import platformdirs
import pytest

from apple_tools import check_with_apple_tools, install_apple_tools
from minio_server import Minio
from packager import binary, cli
from packager.formats import compress
from packager.sources import net
from packager.systems.kinds import BinaryFormat
from servers import Site

# Both DJL and boto3 would otherwise call a cloud metadata address.
os.environ |= {"OPT_OUT_TRACKING": "true", "AWS_EC2_METADATA_DISABLED": "true"}
# Not the developer's own cache. It lasts between runs, so that real packages are downloaded once.
os.environ["PACKAGER_CACHE"] = platformdirs.user_cache_dir("packager-tests", False)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capfd):
    """Runs the command line in this process."""

    def call(*arguments):
        capfd.readouterr()
        return Outcome(cli.main([str(argument) for argument in arguments]), *capfd.readouterr())

    return call


@pytest.fixture
def spawn():
    """Starts the command line in another process, after running `prelude` there."""
    started = []

    def call(*arguments, prelude="", **options):
        # A test run that was started in the background inherits an ignored Ctrl-C.
        prelude = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{prelude}"
        code = f"{prelude}\nimport sys\nfrom packager.cli import main\nsys.exit(main())"
        command = [sys.executable, "-c", code, *map(str, arguments)]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options))
        return started[-1]

    yield call
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    monkeypatch.setattr(net, "PAUSES", (0, 0, 0, 0))
    monkeypatch.setenv("ENGINE_CACHE_DIR", str(tmp_path / "djl"))
    monkeypatch.setenv("no_proxy", f"127.0.0.1,{os.environ.get('no_proxy', '')}")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def _second_opinion_on_mach_o():
    """No dyld is here, so other people's tools check every file that a test has the editor write."""
    edit = binary.macho_edit.apply

    def edit_and_check(reader, *arguments):
        edit(reader, *arguments)
        reader.file.flush()
        check_with_apple_tools(reader.file.name)

    install_apple_tools()  # now, because some tests take the cache or the network away
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(binary._EDITORS, BinaryFormat.MACH_O, edit_and_check)
        yield


@pytest.fixture
def own_cache(monkeypatch, tmp_path):
    """An empty cache. Other tests share one."""
    monkeypatch.setenv("PACKAGER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def quick_compression():
    """The lowest levels, for tests of large libraries. The manual's tests cover the usual levels on such files."""
    with pytest.MonkeyPatch.context() as patch:
        lowest = compress.EFFORTS["fast"]._replace(libdeflate_level=1, zlib_level=1, zstd_level=1)
        patch.setitem(compress.EFFORTS, "fast", lowest)
        yield


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path / "site") as server:
        yield server


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server
