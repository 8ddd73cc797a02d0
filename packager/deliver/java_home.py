"""The cache root that DJL and the generated loader will use, worked out as a JVM on this machine would."""

import logging
import os
import re
import sys
import tempfile
from pathlib import Path

from packager.config.jvm_cache import jvm_cache

# Every JVM reads options from these variables. A later one overrides an earlier one.
JVM_OPTION_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")

log = logging.getLogger(__name__)


def _property_from_environment(name: str) -> str | None:
    options = " ".join(os.environ.get(variable, "") for variable in JVM_OPTION_VARIABLES)
    values = re.findall(rf"""(?<!\S)-D{re.escape(name)}=("[^"]*"|'[^']*'|\S+)""", options)
    return values[-1].strip("\"'") if values else None


def _user_home() -> Path | None:
    """Java's `user.home`. On Linux and macOS it comes from the user's passwd entry, whatever $HOME says."""
    if chosen := _property_from_environment("user.home"):
        return Path(chosen)
    if sys.platform == "win32":
        return Path.home()
    import pwd

    try:
        return Path(pwd.getpwuid(os.getuid()).pw_dir)
    except KeyError:
        log.warning(
            "This user has no passwd entry, so where Java looks depends on its version. "
            "Set DJL_CACHE_DIR, for this command and for the application."
        )
        return None


def _temporary_folder() -> Path:
    """Java's `java.io.tmpdir`, which on Linux does not follow $TMPDIR."""
    default = "/tmp" if sys.platform == "linux" else tempfile.gettempdir()
    return Path(_property_from_environment("java.io.tmpdir") or default)


def cache_root() -> Path:
    for name in jvm_cache().variables:
        if chosen := os.environ.get(name) or _property_from_environment(name):
            return Path(chosen)
    home = _user_home()
    return (home if home and os.access(home, os.W_OK) else _temporary_folder()) / jvm_cache().folder_in_home
