"""Reads the conditions of a deployment from the flags or the keys that describe it."""

import re
import shlex

from packager.errors import UsageError
from packager.recipes.verify_table import DeploymentKeys
from packager.systems.conditions import Conditions, parse_mount

OLDEST_JDK = 8


def _words_of(command: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(command))
    except ValueError:
        raise UsageError("--command has a quote that is not closed", "Write it as you would in a shell.") from None


def _refuse_mistakes(keys: DeploymentKeys) -> None:
    if not re.fullmatch(r"([\w.-]+(:[\w.-]+)?)?", str(keys.user)):
        raise UsageError(f"--user {keys.user} is not a user", "Give a name or a number, and perhaps :GROUP.")
    if keys.jdk is not None and keys.jdk < OLDEST_JDK:
        raise UsageError(f"--jdk {keys.jdk} is not a version of Java", "Give a number such as 8, 17 or 25.")
    if not all(option.startswith("-") for option in keys.jvm_options):
        raise UsageError("A --jvm-option does not start with -", "Give each as one word, as in --jvm-option=-Dx=y.")
    if keys.container and not keys.kubernetes:
        raise UsageError("--container picks a container of --kubernetes", "Name that file too.")


def conditions_of(keys: DeploymentKeys) -> Conditions:
    """The other keys override what a Kubernetes manifest says."""
    _refuse_mistakes(keys)
    own = Conditions(
        hardened=keys.hardened,
        read_only=keys.read_only,
        user=str(keys.user),
        mounts=tuple(map(parse_mount, keys.mounts)),
        environment=tuple(keys.env.items()),
        jvm_options=keys.jvm_options,
        entrypoint=_words_of(keys.command) or None,
        arguments=() if keys.command.strip() else None,
        jdk=keys.jdk,
    )
    if not keys.kubernetes:
        return own
    from packager.inputs import kubernetes

    return kubernetes.read(keys.kubernetes, keys.container).then(own)
