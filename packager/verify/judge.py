"""`verify-load`: judges each target as far as this machine allows."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from msgspec import structs

from packager.config.clients import load_client
from packager.config.min_os import parse_min_os
from packager.config.recipe import known_platform
from packager.errors import MissingError, UsageError
from packager.formats.tree import Packed
from packager.support import cache, disk
from packager.support.net import redacted
from packager.support.options import one_or_many
from packager.verify.checks.static import Question, check_static
from packager.verify.inputs.targets import Subject, packed_subject, read_index, subjects
from packager.verify.results import LEVELS, Result, Verdict, error, result_of

TIMEOUT = 180.0


def check(subject: Subject, question: Question, *, static: bool, timeout: float = TIMEOUT) -> Verdict:
    """A real load follows a static pass only, since after a static error it could only echo that."""
    verdict, load = check_static(subject, question)
    if static or load is None or not verdict.ok:
        return verdict
    from packager.verify.runners.real import check_real

    return check_real(load, verdict, subject.folder, timeout)


def _requiring(verdict: Verdict, level: str) -> Verdict:
    if not verdict.ok or level in LEVELS[: LEVELS.index(verdict.level) + 1]:
        return verdict
    message = f"reached {verdict.level}, and {level} is required"
    finding = error("level-not-reached", verdict.entry or "", message, "Run it where a real load is possible.")
    return structs.replace(verdict, findings=(*verdict.findings, finding))


def verify_packed(packed: Packed) -> Verdict:
    """The static verdict on one bundle of a tree."""
    index, _ = read_index(packed.tree)
    with cache.scratch() as scratch:
        return check(packed_subject(packed, index, scratch), Question(), static=True)


@cache.command()
def verify_load(
    targets: Iterable[str | Path] = ("dist",),
    *,
    platform: str | None = None,
    version: str | None = None,
    entry: str | None = None,
    client: str | None = None,
    consumer: str | Path | Iterable[str | Path] | None = None,
    min_os: str | None = None,
    static: bool = False,
    require: str = "static",
    timeout: float = TIMEOUT,
) -> Result:
    """Checks trees, URLs, cache folders, jars, archives, folders or libraries.

    Unless `static` is set, this runs the libraries' code in a child process.
    """
    if require not in LEVELS or (static and require != "static"):
        raise UsageError(f"--require {require} cannot be met. It takes loaded or ran, and no --static.")
    consumers = tuple(map(disk.user_path, one_or_many(consumer)))
    for path in consumers:
        if not path.is_file():
            raise MissingError(f"{path} is not a file. Give --consumer the path of a JNI library.")
    question = Question(
        platform=known_platform(platform) if platform else None,
        entry=entry,
        client=load_client(client) if client else None,
        consumers=consumers,
        min_os=parse_min_os(min_os) if min_os else None,
    )
    verdicts: list[Verdict] = []
    for target in one_or_many(targets):
        with closing(subjects(str(target), question.platform, version)) as found:
            judged = [check(subject, question, static=static, timeout=timeout) for subject in found]
        if not judged:
            wanted = " ".join(filter(None, (platform, version, "bundle")))
            raise MissingError(f"{redacted(str(target))} holds no {wanted}. Check the target and the options.")
        verdicts += (_requiring(verdict, require) for verdict in judged)
    if question.min_os and not any(verdict.platform.partition("-")[0] in question.min_os for verdict in verdicts):
        platforms = ", ".join(dict.fromkeys(verdict.platform for verdict in verdicts))
        raise UsageError(f"--min-os {min_os} is not a version for {platforms}. On Linux, give glibc's, such as 2.28.")
    return result_of(verdicts)
