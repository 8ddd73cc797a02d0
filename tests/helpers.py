"""What many tests do: need a program, make a small bundle, compare folders, cause faults."""

import os
import shutil
import subprocess
import zlib
from pathlib import Path

import pytest

import packager
from packager.inputs.bundle import Bundle
from packager.systems.deployment import clean
from packager.verify.options import Options
from packager.verify.planning import plan_for_bundle
from packager.verify.planning.entry import own_platform
from packager.verify.run_plan import static_result


def unavailable(reason):
    """In CI nothing may be skipped."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def need(program):
    return shutil.which(program) or unavailable(f"{program} is not installed; see scripts/test.py")


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Files(dict):
    """Bytes by name. It shows checksums in their place, since pytest takes minutes to show how megabytes differ."""

    def __repr__(self):
        return repr({name: zlib.crc32(data) for name, data in sorted(self.items())})


def contents(folder):
    """Every file but the locks, by relative path."""
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.suffix != ".lock")
    return Files({path.relative_to(folder).as_posix(): path.read_bytes() for path in files})


def result_of_one(target, **options):
    (result,) = packager.verify_load([target], **({"static": True} | options)).bundles
    return result


def codes(result, severity="error"):
    return sorted(finding.code for finding in result.findings if finding.severity == severity)


# A test that kills the tool at each of its steps takes every third one, unless the huge tests are asked for.
STRIDES = [3, pytest.param(1, marks=pytest.mark.huge)]


def killed_at(step):
    """A prelude that kills its process just before its nth change to the file system."""
    return f"""
import itertools, os, sys
sys.dont_write_bytecode = True
count = itertools.count(1)
def hook(event, args):
    creates = event == "open" and isinstance(args[1], str) and args[1][0] in "wx"
    if (creates or event in ("os.rename", "os.remove", "shutil.rmtree")) and next(count) == {step}:
        os.kill(os.getpid(), 9)
sys.addaudithook(hook)
"""


def disk_full_at(size):
    """A prelude after which no file can grow past `size` bytes."""
    return f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"


def finish(process, timeout=120):
    _, err = process.communicate(timeout=timeout)
    assert "Traceback" not in err, err
    return process.returncode, err


def need_strict_wine():
    if "strict-wine" not in need("wine"):
        unavailable("this needs the Wine of scripts/strict_wine.py on PATH")


# What the smoke tests' matrix product must give.
PRODUCT = [1.25, 12.5, 10, -6.75, -5.75, 20.5, 15, -18.5]


def with_mounts(*commands):
    """A prefix that runs a command with mounts of its own."""
    prefix = [need("unshare"), "--mount", "--map-root-user"]
    if subprocess.run([*prefix, "true"], check=False).returncode:
        unavailable("this needs a mount namespace")
    return [*prefix, "sh", "-ec", "; ".join([*commands, 'exec "$@"']), "sh"]


def planned(folder, platform=None, client=None):
    """The load plan of a folder, and its static result."""
    bundle, options = Bundle("", Path(folder)), Options(platform=platform, clients={"": client} if client else {})
    plan = plan_for_bundle(bundle, clean(own_platform(bundle, options)), options, Path.cwd())
    return plan, static_result(plan, plan.subjects[0])
