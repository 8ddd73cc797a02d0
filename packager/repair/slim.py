"""Copies a jar, a war or a folder without the native files that none of the named systems can use."""

import filecmp
import os
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import Struct

from packager.errors import MissingError, PackagerError, UsageError
from packager.files import disk, journal, output
from packager.files.archive_streams import explaining_damage
from packager.files.zip_writer import copy_zip
from packager.inputs.read import read_application
from packager.jvm.application import Application
from packager.jvm.jar import JAR_SUFFIXES, Jar, is_in_a_web_folder
from packager.repair.setting import Setting
from packager.repair.unusable import choose, is_signed
from packager.rules import Code
from packager.support.text import some
from packager.verify.results import TargetResult


class Saving(Struct, frozen=True):
    jar: str
    left_out: tuple[str, ...]
    bytes_saved: int


class Slimmed(Struct, frozen=True):
    size_before: int
    size_after: int
    savings: tuple[Saving, ...]
    notes: tuple[str, ...]


class _Slimmer:
    def __init__(self, setting: Setting, results: Sequence[TargetResult]) -> None:
        self._setting, self._platforms = setting, [deployment.platform for deployment in setting.deployments]
        self.savings: list[Saving] = []
        self.notes: list[str] = []
        # Its other builds are what shows that, so without them the error would go unseen.
        self._lacking = {
            result.origin: result.place
            for result in results
            if any(each.code == Code.UNSUPPORTED_PLATFORM and each.severity == "error" for each in result.findings)
        }

    def _has_unusable_files(self, jar: Jar) -> bool:
        return bool(choose(jar, self._platforms).left_out) or any(
            map(self._has_unusable_files, jar.inner_jars.values())
        )

    def _why_it_stays(self, jar: Jar) -> str | None:
        if is_signed(jar):
            return "is signed"
        return f"has nothing for {self._lacking[jar.origin]}" if jar.origin in self._lacking else None

    def copy_of(self, jar: Jar) -> Path | None:
        """Writes a jar's smaller copy. Returns None if the jar stays as it is."""
        if reason := self._why_it_stays(jar):
            self.notes += [f"{jar.name} {reason}, so it is left alone."] if self._has_unusable_files(jar) else []
            return None
        left_out, notes = choose(jar, self._platforms)
        self.notes += (f"{jar.name}: {note}" for note in notes)
        inner = {
            member: each
            for member, each in jar.inner_jars.items()
            if member.lower().endswith(JAR_SUFFIXES) and not jar.is_web_content(member)
        }
        replaced = {member: copy for member, each in inner.items() if (copy := self.copy_of(each))}
        if not left_out and not replaced:
            return None
        copy = self._setting.scratch / f"{os.urandom(6).hex()}.jar"
        with explaining_damage(jar.origin):
            copy_zip(jar.entry.path, copy, left_out, replaced)
        if left_out:
            inside = sum(
                inner[member].entry.path.stat().st_size - path.stat().st_size for member, path in replaced.items()
            )
            saved = jar.entry.path.stat().st_size - copy.stat().st_size - inside
            self.savings.append(Saving(jar.name, tuple(sorted(left_out)), saved))
        return copy


def _errors(results: Sequence[TargetResult]) -> dict[tuple[str | None, ...], str]:
    return {
        (result.origin, result.place, finding.code, finding.file): f"{finding.file} {finding.message}"
        for result in results
        for finding in result.findings
        if finding.severity != "warning"
    }


def _refuse_if_worse(
    setting: Setting, original: Application, before: Sequence[TargetResult], copies: Mapping[Path, Path]
) -> None:
    slimmed = replace(original, replaced=copies)
    slimmed.class_path.require_readable()
    known = _errors(before)
    if new := [text for key, text in _errors(setting.results(slimmed)).items() if key not in known]:
        cause = f"would be worse if it were slimmed: {some(new)}"
        raise PackagerError(cause, "Nothing was written. Keep it as it is.", file=setting.targets[0])


def _files_of(source: Path) -> list[Path]:
    return [source / name for name in disk.walk(source)] if source.is_dir() else [source]


def _jars_in(source: Path, jars: Sequence[Jar]) -> list[Jar]:
    """Returns the jars that are files of the target, or that its links lead to.

    A `Class-Path` may have led to others.
    """
    files = (file for file in _files_of(source) if not is_in_a_web_folder(file.relative_to(source).as_posix()))
    own = {file.resolve() for file in files}
    return [jar for jar in jars if jar.entry.path.resolve() in own and zipfile.is_zipfile(jar.entry.path)]


def _copy(file: Path, copies: Mapping[Path, Path], target: Path) -> None:
    shutil.copyfile(copies.get(file.resolve(), file), target)
    shutil.copystat(file, target)


def _is_inner_link(path: Path, source: Path) -> bool:
    """Tells whether it is a link that works in a copy of the folder too.

    Any other is replaced with what it leads to.
    """
    if not path.is_symlink() or path.readlink().is_absolute():
        return False
    named = Path(os.path.normpath(path.parent.relative_to(source) / path.readlink()))
    return named.parts[:1] != ("..",) and path.resolve().is_relative_to(source.resolve())


def _copy_folder(source: Path, copies: Mapping[Path, Path], target: Path) -> None:
    for parent, folders, names in os.walk(source, followlinks=True):
        for path in (Path(parent, name) for name in (*folders, *names)):
            place = target / path.relative_to(source)
            leads_upwards = path.is_dir() and Path(parent).resolve().is_relative_to(path.resolve())
            if _is_inner_link(path, source) or not path.exists() or leads_upwards:
                place.symlink_to(path.readlink())
            elif path.is_dir():
                place.mkdir()
            elif path.is_file():
                _copy(path, copies, place)
        folders[:] = [name for name in folders if not (target / Path(parent, name).relative_to(source)).is_symlink()]


def _write_folder(source: Path, copies: Mapping[Path, Path], out: Path) -> None:
    """Writes into an empty folder only, since a jar of an earlier version would stay on the class path."""
    with journal.transaction(out) as changes:
        _copy_folder(source, copies, changes.staging)
        if not (present := journal.names_in(out)):
            changes.to_move_in += journal.names_in(changes.staging)
            return
        _, different, absent = filecmp.cmpfiles(out, changes.staging, disk.walk(changes.staging), shallow=False)
        if different or absent or present != journal.names_in(changes.staging):  # otherwise another run has written it
            raise UsageError("is a folder that is in the way", "Remove it, or give --out another name.", file=out)


def _check_places(source: Path, out: Path | None) -> None:
    if not source.exists():
        raise MissingError("does not exist", "Check the path.", file=source)
    if not (source.is_dir() or zipfile.is_zipfile(source)):
        raise UsageError(
            "is no jar, war or folder", "Name one of those; unpack an archive or an image first.", file=source
        )
    if out and source.is_file() and output.existing_start(out) and not zipfile.is_zipfile(out):
        raise UsageError("exists, and is not a jar", "Remove it, or give --out another name.", file=out)


def slim_target(setting: Setting, place: Path | None, *, dry_run: bool) -> Slimmed:
    if len(setting.targets) > 1:
        raise UsageError(f"slim takes one target, and {setting.configuration.path} has several", "Name it.")
    source = disk.user_path(setting.targets[0]).absolute()
    _check_places(source, place)
    application = read_application([str(source)], setting.options, setting.scratch)
    if place:
        setting.refuse_as_output(place, application)
    before = setting.results(application)
    slimmer = _Slimmer(setting, before)
    jars = _jars_in(source, application.class_path.jars)
    copies = {jar.entry.path.resolve(): copy for jar in jars if (copy := slimmer.copy_of(jar))}
    size = sum(file.stat().st_size for file in {file.resolve() for file in _files_of(source)})
    saved = sum(path.stat().st_size - copy.stat().st_size for path, copy in copies.items())
    if place and not dry_run:
        _refuse_if_worse(setting, application, before, copies)
        if source.is_dir():
            with output.folder(place) as folder:
                _write_folder(source, copies, folder)
        else:
            with output.replacing(place) as new:
                _copy(source, copies, new)
    return Slimmed(size, size - saved, tuple(slimmer.savings), tuple(slimmer.notes))
