"""Picks the runner for a platform."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from packager.config.platforms import Platform, is_host
from packager.config.systems import load_system
from packager.sources import debian, tools
from packager.verify.runners.jdk import native_jdk
from packager.verify.runners.jvm import Jvm
from packager.verify.runners.preload import Preloader
from packager.verify.runners.qemu import ArmJvm
from packager.verify.runners.runner import NoRunnerError, Runner
from packager.verify.runners.wine import wine_session


@contextmanager
def runner_for(platform: Platform, work: Path) -> Iterator[Runner]:
    if is_host(platform):
        yield Jvm(native_jdk(work), work)
    elif platform.system == "win":
        with wine_session(work) as wine:
            yield wine
    elif is_host(Platform("linux")) and f"root-{platform.system}" in tools.pinned_tools():
        yield ArmJvm(platform, work) if debian.mirror() else Preloader(platform, work)
    else:
        title = load_system(platform.os).title
        raise NoRunnerError(
            f"A real load needs {title} on {platform.arch}. Run verify-load there; see `packager workflow`."
        )
