"""The launcher inside a root folder or an image: on its own JVM, with no network and none of this machine's files."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from packager.binary import read_library
from packager.images.layers import Layers
from packager.images.roots import Root
from packager.images.start import User
from packager.sandbox import bubblewrap
from packager.sandbox.child import Exit, end_of, run_child
from packager.sandbox.events import Event, EventKind, Transcript
from packager.sandbox.jvm import EXCEPTION_LOG, QUIET_OPTIONS, Jvm
from packager.sandbox.runner import Command, JvmError, NoRunnerError
from packager.sandbox.secrets import Secrets
from packager.systems.platforms import host_platform

OURS = "/.packager"  # where this tool's files appear inside
MADE_BY_AN_ENGINE = ("proc", "dev", "sys", OURS[1:])
STRANGER = User(54321, 54321, "/")  # who runs it when it is hardened
# Only these events quote the application, so only they can hold a secret.
QUOTING_EVENTS = (
    EventKind.FAILED,
    EventKind.THREW,
    EventKind.BROKE,
    EventKind.UNFIT,
    EventKind.SKIPPED,
    EventKind.ABSENT,
)
SCRATCH_FOLDERS = ("/tmp", "/var/tmp")
# bubblewrap cannot mount with noexec, and keeps that flag on what it binds.
WITH_NOEXEC_FOLDER = '"$0" -t tmpfs -o noexec none noexec && exec "$@"'


def _static_qemu(arch: str) -> Path:
    """No other kind can run where this machine's libraries are out of sight."""
    programs = filter(None, map(shutil.which, (f"qemu-{arch}-static", f"qemu-{arch}")))
    if found := next((Path(each) for each in programs if not read_library(Path(each)).dependencies), None):
        return found
    raise NoRunnerError(f"A load test inside it needs a static qemu-{arch}. Try `apt install qemu-user-static`.")


class InsideJvm(Jvm):
    is_inside = True

    def __init__(
        self, root: Root, work: Path, inputs: Sequence[Path], cpu_model: str | None, *, hardened: bool
    ) -> None:
        """`inputs` are the files and folders that it may read. They keep their places among each other."""
        assert root.start.java
        super().__init__(Path(root.start.java), work)
        self._root, self._is_hardened, self._java = root, hardened, root.start.java
        if reason := bubblewrap.why_unavailable():
            raise NoRunnerError(f"A load test inside it needs a sandbox. {reason}")
        start = root.start
        self._secrets = Secrets(start.environment, start.command.options, root.files.has_folder)
        self._user = STRANGER if hardened else root.start.user
        outside = [path for path in (work, *inputs) if not path.is_relative_to(root.files.top)]
        folders = list(dict.fromkeys(path if path.is_dir() else path.parent for path in outside))
        self._bound = {
            path: f"{OURS}/{folders.index(path)}"
            if path.is_dir()
            else f"{OURS}/{folders.index(path.parent)}/{path.name}"
            for path in outside
        }
        self._emulator = []
        if cpu_model or root.arch != host_platform().arch:
            self._emulator = [self.guest_path(_static_qemu(root.arch)), *(["-cpu", cpu_model] if cpu_model else [])]
        self.name = "qemu" if self._emulator else "native"
        self.loaded_on = "its own JVM, hardened" if hardened else "its own JVM"
        self._folder: str | None = None  # a bundle's smoke test may write where it runs, so it gets a folder of its own
        if isinstance(root.files, Layers):
            root.files.complete()

    def own_files(self, *, with_desktop: bool) -> list[Path]:
        return []

    def prepare_for_application(self, library_folders: Sequence[Path]) -> None:
        start = self._root.start
        self._folder = start.folder if self._root.files.has_folder(start.folder) else "/"

    def guest_path(self, path: Path) -> str:
        path = path.absolute()
        for folder, place in ((self._root.files.top, ""), *self._bound.items()):
            if path.is_relative_to(folder):
                return "/".join((place, *path.relative_to(folder).parts)) or "/"
        self._bound[path] = f"{OURS}/file-{len(self._bound)}/{path.name if ':' not in path.name else 'entry.jar'}"
        return self._bound[path]

    def _files_of_the_root(self) -> Iterator[Sequence[str | Path]]:
        files = self._root.files
        for name in (name for name in files.names_in("") if name not in MADE_BY_AN_ENGINE):
            if target := files.link_target(name):
                yield "--symlink", target, f"/{name}"
            else:
                yield "--ro-bind", files.top / name, f"/{name}"

    def _writable_folders(self) -> Iterator[Sequence[str | Path]]:
        """Mounts the writable folders. A root folder is never changed, so it gets empty ones."""
        files, user, start = self._root.files, self._user, self._root.start
        if self._is_hardened:
            yield from (("--bind", self.work / "noexec", folder) for folder in ("/tmp", "/dev/shm"))
            folders = [files.resolve(each) for each in start.volumes if each not in ("/", "/tmp")]
        elif not isinstance(files, Layers):
            folders = []
            present = (each for each in (*SCRATCH_FOLDERS, user.home) if each == "/tmp" or files.has_folder(each))
            yield from (("--tmpfs", f"/{path}") for each in present if (path := files.resolve(each)))
        elif (writable := files.writable_folders(user.number, user.group)) == [""]:
            folders = [name for name in files.names_in("") if name not in MADE_BY_AN_ENGINE]
        else:
            folders = [*writable, *(files.resolve(each) for each in start.volumes)]
        yield from (("--bind", files.top / each, f"/{each}") for each in folders if each and files.has_folder(each))

    def _arguments(self) -> Iterator[Sequence[str | Path]]:
        root, user = self._root, self._user
        yield "--uid", str(user.number), "--gid", str(user.group)
        yield from self._files_of_the_root()
        yield bubblewrap.KERNEL_FOLDERS
        yield from self._writable_folders()
        yield from (("--ro-bind", path, place) for path, place in self._bound.items())
        yield "--bind", self.work / EXCEPTION_LOG, self.guest_path(self.work / EXCEPTION_LOG)
        if not self._folder:
            yield "--tmpfs", f"{OURS}/work"
        if self._is_hardened:
            yield "--remount-ro", "/dev"
        if self._is_hardened or user.number:
            yield "--remount-ro", "/"
        environment = {"HOME": user.home} | root.start.environment | {"OPT_OUT_TRACKING": "true"}
        yield from (("--setenv", name, value) for name, value in environment.items() if name)
        yield "--chdir", self._folder or f"{OURS}/work"

    def _with_noexec_folder(self) -> list[str]:
        unshare, mount = shutil.which("unshare"), shutil.which("mount")
        if not unshare or not mount:
            raise NoRunnerError("A hardened run needs `unshare` and `mount`. Try `apt install util-linux mount`.")
        (self.work / "noexec").mkdir(exist_ok=True)
        return [unshare, "--map-root-user", "--mount", "/bin/sh", "-c", WITH_NOEXEC_FOLDER, mount]

    def _start(self, classpath: Sequence[Path], timeout: float, feed: bytes, *, lazy: bool) -> Exit:
        log = self.work / EXCEPTION_LOG
        log.touch()
        path = ":".join(map(self.guest_path, (self.work / "launcher", *classpath)))
        options = [*QUIET_OPTIONS, f"-Xlog:exceptions=info:file={self.guest_path(log)}::filecount=0"]
        options += ["-Dpackager.inside=true", *self._root.start.command.options, *(["-Xint"] if self._emulator else [])]
        arguments = [word for group in self._arguments() for word in group]
        command = [*bubblewrap.command(), *arguments, *([] if lazy else ["--setenv", "LD_BIND_NOW", "1"]), "--"]
        command += [*self._emulator, self._java, *options, "-cp", path, self.MAIN_CLASS]
        if any("\0" in str(word) for word in command):
            raise JvmError("its configuration holds a NUL character")
        before = self._with_noexec_folder() if self._is_hardened else []
        return bubblewrap.exit_of_child(run_child([*before, *command], {}, self.work, timeout, feed))

    def run(
        self, commands: Sequence[Command], timeout: float, classpath: Sequence[Path] = (), *, lazy: bool = False
    ) -> Transcript:
        transcript, hide = super().run(commands, timeout, classpath, lazy=lazy), self._secrets.hidden_in
        events = [Event(kind, hide(text) if kind in QUOTING_EVENTS else text) for kind, text in transcript.events]
        return Transcript(transcript.status, hide(transcript.output), events)

    def _failure_to_start(self, ending: Exit) -> NoRunnerError:
        ending = ending._replace(output=self._secrets.hidden_in(ending.output))
        reason = end_of(ending.output)
        is_about_the_sandbox = reason.startswith(("bwrap: ", "unshare: ", "mount: ")) and "execvp" not in reason
        if ending.status is None or is_about_the_sandbox or self._emulator:
            return super()._failure_to_start(ending)
        return JvmError(reason or f"it ended with status {ending.status}")
