"""How an image starts its application: with which JVM, class path, environment, user and mounts."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from msgspec import Struct

from packager.errors import UsageError
from packager.files.tree import FileTree
from packager.images import buildpacks
from packager.images.entry_point import Trail, follow
from packager.images.layers import Layers
from packager.images.shell_tools import Process, Surroundings
from packager.images.users import User, find_user
from packager.jvm import java_command
from packager.jvm.java_command import JavaCommand, Settings
from packager.jvm.jdk import jdk_facts
from packager.systems.conditions import Conditions, Content, Mount, plain_path

USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
SHARED_MEMORY = Mount("/dev/shm", allows_execution=False)  # as container engines mount it
ASSIGNED_USER = "1000650000:0"  # OpenShift gives a Pod such a number, with root's group
SCRATCH_FOLDERS = ("/tmp", "/var/tmp")


class ImageSettings(Struct, rename="pascal"):
    """The settings in an image's configuration."""

    entrypoint: list[str] | None = None
    cmd: list[str] | None = None
    env: list[str] | None = None
    working_dir: str | None = None
    user: str | None = None
    volumes: dict[str, object] | None = None


@dataclass(frozen=True, kw_only=True)
class Start:
    conditions: Conditions
    user: User
    has_assigned_user: bool = False  # the image's own user is root, and the deployment forbids that
    mounts: tuple[Mount, ...]
    entry_point: Process  # what the container engine starts
    trail: Trail  # what that leads to
    was_watched: bool = False
    java: str | None = None  # where its JVM is, or should be. None if nothing names one
    command: JavaCommand = field(default_factory=JavaCommand)

    @property
    def environment(self) -> dict[str, str]:
        return self.trail.process.environment

    @property
    def folder(self) -> str:
        return self.trail.process.folder

    @property
    def is_read_only(self) -> bool:
        return self.conditions.read_only

    @property
    def jvm_options(self) -> list[str]:
        return java_command.options_of(self.environment, self.command)

    @property
    def settings(self) -> Settings:
        return java_command.settings_of(self.environment, self.command)

    def absolute(self, path: str) -> str:
        return self.trail.process.absolute(path)

    def mount_at(self, path: str) -> Mount | None:
        """Returns the mount that a path with no link in it lies on."""
        covering = (mount for mount in (*self.mounts, SHARED_MEMORY) if mount.covers(path))
        return max(covering, key=lambda mount: len(mount.path), default=None)


def _with_argument_files(files: FileTree, words: Sequence[str], start: Start) -> Iterator[str]:
    for word in words:
        mount = start.mount_at(start.absolute(word[1:])) if word.startswith("@") else None
        if mount and mount.content == Content.UNKNOWN:
            start.trail.unknown_variable = mount.path
        elif word.startswith("@") and files.has_file(start.absolute(word[1:])):
            yield from java_command.words_of(files.text_of(start.absolute(word[1:])))
        else:
            yield word


def _java_of(files: FileTree, named: str | None, start: Start) -> str | None:
    if named and "/" in named:
        return start.absolute(named)
    on_path = [start.absolute(f"{folder}/java") for folder in start.environment.get("PATH", "").split(":")]
    at_home = [start.absolute(f"{home}/bin/java")] if (home := start.environment.get("JAVA_HOME")) else []
    if named:
        return next((path for path in on_path if files.has_file(path)), named)
    elsewhere = (path for pattern in jdk_facts().usual_homes for path in files.matching(f"{pattern}/bin/java"))
    return next((path for path in (*at_home, *on_path, *elsewhere) if files.has_file(path)), next(iter(at_home), None))


def with_java_of(files: FileTree, start: Start) -> Start:
    """Fills in the JVM and its arguments from the last process of the trail."""
    named, *arguments = start.trail.process.words if start.trail.reaches_java else [""]
    more = java_command.words_of_variable(start.environment.get("JDK_JAVA_OPTIONS", ""))
    command = java_command.parse(_with_argument_files(files, [*more, *arguments], start))
    command.options += start.conditions.jvm_options
    return replace(start, java=_java_of(files, named, start), command=command)


def _user(files: FileTree, text: str, conditions: Conditions) -> User:
    user = find_user(files, text)
    if user is None:
        raise UsageError(f"The user {text} has no account in the image, so it cannot start", "Give --user a number.")
    group = user.group if conditions.group is None else conditions.group
    return user._replace(group=group, other_groups=(*user.other_groups, *conditions.other_groups))


def _put_in_place(files: Layers, mount: Mount, conditions: Conditions) -> None:
    if mount.is_a_file:
        files.put_file(mount.path, b"", 0o644, 0)
    elif mount.content == Content.THE_IMAGES and not conditions.hardened:
        files.make_folder(mount.path)
    else:
        files.mount(mount.path, keeps_files=mount.content == Content.THE_IMAGES)
    for file in mount.files:
        files.put_file(f"{mount.path}/{file.name}", file.content, file.mode, file.group)


def _mounts(files: FileTree, settings: ImageSettings, conditions: Conditions, user: User) -> tuple[Mount, ...]:
    """Also puts their folders into an image's files."""
    volumes = () if conditions.ignores_volumes else settings.volumes or ()
    mounts = [Mount(path, content=Content.THE_IMAGES) for path in volumes]
    if not isinstance(files, Layers) and not conditions.read_only:  # a root folder's own are never written to
        mounts += (
            Mount(path) for path in (*SCRATCH_FOLDERS, user.home or "/") if path == "/tmp" or files.has_folder(path)
        )
    resolved = (mount._replace(path=f"/{files.resolve(mount.path)}") for mount in (*mounts, *conditions.mounts))
    by_path = {mount.path: mount for mount in resolved if mount.path != "/"}
    ordered = [mount for _, mount in sorted(by_path.items())]
    if not isinstance(files, Layers):  # a root folder cannot take the given files
        return tuple(each._replace(content=Content.UNKNOWN) if each.files else each for each in ordered)
    for mount in ordered:
        _put_in_place(files, mount, conditions)
    return tuple(ordered)


def _entry_point(settings: ImageSettings, conditions: Conditions, user: User) -> Process:
    entrypoint = settings.entrypoint if conditions.entrypoint is None else conditions.entrypoint
    arguments = settings.cmd if conditions.arguments is None else conditions.arguments
    own = dict(each.partition("=")[::2] for each in settings.env or ())
    environment = {"PATH": USUAL_PATH, "HOME": user.home or "/"} | own | dict(conditions.environment)
    folder = plain_path(conditions.folder or settings.working_dir or "/")
    return Process([*(entrypoint or ()), *(arguments or ())], environment, folder)


def read_start(files: FileTree, settings: ImageSettings, conditions: Conditions) -> Start:
    user = _user(files, conditions.user or settings.user or "", conditions)
    if is_assigned := conditions.is_never_root and user.number == 0:
        user = _user(files, ASSIGNED_USER, conditions)
    mounts, entry_point = _mounts(files, settings, conditions, user), _entry_point(settings, conditions, user)
    if isinstance(files, Layers):
        files.make_folder(entry_point.folder)  # as a container engine does
    around = Surroundings(files, user, mounts, conditions.unknown_prefixes)
    trail = follow(around, buildpacks.process_of(files, entry_point) or entry_point)
    if trail.reaches_java and (programs := buildpacks.programs_run_before(files, entry_point)):
        trail.unclear = f"Its buildpacks run {posixpath.basename(programs[0])}, which may add options for Java"
    user = _user(files, trail.new_user, Conditions()) if trail.new_user else user
    start = Start(
        conditions=conditions,
        user=user,
        has_assigned_user=is_assigned,
        mounts=mounts,
        entry_point=entry_point,
        trail=trail,
    )
    return with_java_of(files, start)


def start_without_an_image(conditions: Conditions) -> Start:
    """Of a named system, only what the user has described is known."""
    is_root = conditions.user.partition(":")[0] in ("", "0", "root") and not conditions.is_never_root
    user = User(home="/root") if is_root else User(number=-1)
    process = _entry_point(ImageSettings(), conditions, user)
    trail = Trail(process)
    command = java_command.parse(process.words[1:] if trail.reaches_java else ())
    command.options += conditions.jvm_options
    mounts = tuple({mount.path: mount for mount in conditions.mounts}.values())
    return Start(conditions=conditions, user=user, mounts=mounts, entry_point=process, trail=trail, command=command)
