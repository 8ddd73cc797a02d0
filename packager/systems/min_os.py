"""The oldest OS that a bundle must run on, as a user names it."""

import re
from collections.abc import Mapping

from packager.errors import UsageError
from packager.systems.distributions import find_distribution, plain_name
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system

# The version for each OS that the text can mean. A bare 11 may be macOS or Windows.
MinOs = Mapping[Os, str]


def suits(version: str, os: Os) -> bool:
    return bool(re.fullmatch(operating_system(os).min_os_pattern, version))


def parse_min_os(text: str) -> MinOs:
    """Reads `2.28`, `glibc-2.28`, `macOS 13` or `centos7`."""
    distribution = find_distribution(text)
    if distribution and "GLIBC" in distribution.versions:
        return {distribution.os: distribution.versions["GLIBC"]}
    match = re.fullmatch(r"([a-z]*)([0-9.]+)", plain_name(text))
    name, version = match.groups() if match else ("", "")
    meanings = {}
    for os in Os:
        if name in ("", *operating_system(os).min_os_names) and suits(version, os):
            meanings[os] = version
    if not meanings:
        raise UsageError(
            f"--min-os {text} is not a version that is known",
            "Give glibc's (2.28), macOS's (13.0) or Windows' (10), or a distribution with glibc, such as centos-7.",
        )
    return meanings
