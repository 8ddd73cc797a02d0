"""The launcher inside a root folder or an image: on its own JVM, with no network and none of this machine's files."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from packager.binary import read_library
from packager.images.installed_jvm import installed_jvm
from packager.images.roots import Root
from packager.images.secrets import Secrets
from packager.jvm.java_command import values_of
from packager.jvm.jdk import jdk_facts
from packager.sandbox.child import Exit, end_of
from packager.sandbox.container import OURS, Arguments, Container
from packager.sandbox.events import Event, EventKind, Transcript
from packager.sandbox.jvm import EXCEPTION_LOG, QUIET_OPTIONS, UNDER_EMULATION, Jvm
from packager.sandbox.runner import Command, JvmError, NoRunnerError
from packager.systems.platforms import host_platform

# Only these events quote the application, so only they can hold a secret.
QUOTING_EVENTS = (
    EventKind.FAILED,
    EventKind.THREW,
    EventKind.BROKE,
    EventKind.UNFIT,
    EventKind.SKIPPED,
    EventKind.ABSENT,
)


FIRST_WITH_LOGGING = 9  # the first Java that has -Xlog


def _static_qemu(arch: str) -> Path:
    """No other kind can run where this machine's libraries are out of sight."""
    programs = filter(None, map(shutil.which, (f"qemu-{arch}-static", f"qemu-{arch}")))
    if found := next((Path(each) for each in programs if not read_library(Path(each)).dependencies), None):
        return found
    raise NoRunnerError(f"A load test inside it needs a static qemu-{arch}. Try `apt install qemu-user-static`.")


class InsideJvm(Jvm):
    is_inside = True

    def __init__(
        self, root: Root, work: Path, inputs: Sequence[Path], cpu_model: str | None, granted_options: Sequence[str]
    ) -> None:
        """`inputs` are the files and folders that it may read. They keep their places among each other."""
        assert root.start.java
        super().__init__(Path(root.start.java), work)
        self._root, self._java, self._granted_options = root, root.start.java, granted_options
        self._container, self._secrets = Container(root, work), Secrets(root)
        # Where the root is this machine's own, the sandbox's /tmp would cover what lies there.
        is_this_machine = work.is_relative_to(root.files.top)
        outside = [path for path in (work, *inputs) if is_this_machine or not path.is_relative_to(root.files.top)]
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
        self.loaded_on = "its own JVM, hardened" if root.start.conditions.hardened else "its own JVM"
        self._folder: str | None = None  # a bundle's smoke test may write where it runs, so it gets a folder of its own

    def own_files(self, *, with_desktop: bool) -> list[Path]:
        return []

    def prepare_for_application(self, library_folders: Sequence[Path]) -> None:
        start = self._root.start
        self._folder = start.folder if self._root.files.has_folder(start.folder) else "/"

    def _is_the_whole_machine(self, mount: tuple[Path, str]) -> bool:
        return mount[0] == self._root.files.top and self.work.is_relative_to(mount[0])

    def guest_path(self, path: Path) -> str:
        path = path.absolute()
        for folder, place in sorted(((self._root.files.top, ""), *self._bound.items()), key=self._is_the_whole_machine):
            if path.is_relative_to(folder):
                return "/".join((place, *path.relative_to(folder).parts)) or "/"
        self._bound[path] = f"{OURS}/file-{len(self._bound)}/{path.name if ':' not in path.name else 'entry.jar'}"
        return self._bound[path]

    def _own_mounts(self) -> Arguments:
        yield from (("--ro-bind", path, place) for path, place in self._bound.items())
        yield "--bind", self.work / EXCEPTION_LOG, self.guest_path(self.work / EXCEPTION_LOG)
        if not self._folder:
            yield "--tmpfs", f"{OURS}/work"

    def _jvm_options(self) -> list[str]:
        """An option that this JVM refuses must stop it here too. Only Java 8 is told to ignore those of ours."""
        version, own = installed_jvm(self._root).version or 0, self._root.start.command.options
        options = list(QUIET_OPTIONS[1:] if version >= FIRST_WITH_LOGGING else QUIET_OPTIONS)
        options.append(f"-Xlog:exceptions=info:file={self.guest_path(self.work / EXCEPTION_LOG)}::filecount=0")
        granted = [
            each for each in self._granted_options if version >= jdk_facts().options_since[each.partition("=")[0]]
        ]
        if self._root.start.command.module_path and values_of("--enable-native-access=", own):
            granted.append("--enable-native-access=ALL-UNNAMED")  # the launcher is in no module
        return [*options, "-Dpackager.inside=true", *own, *granted, *(UNDER_EMULATION if self._emulator else ())]

    def _start(self, classpath: Sequence[Path], timeout: float, feed: bytes, *, lazy: bool) -> Exit:
        (self.work / EXCEPTION_LOG).touch()
        path = ":".join(map(self.guest_path, (self.work / "launcher", *classpath)))
        words = [*self._emulator, self._java, *self._jvm_options(), "-cp", path, self.MAIN_CLASS]
        # That variable's options are among the command's already.
        environment = {
            name: value for name, value in self._root.start.environment.items() if name != "JDK_JAVA_OPTIONS"
        }
        environment |= {} if lazy else {"LD_BIND_NOW": "1"}
        folder = self._folder or f"{OURS}/work"
        return self._container.run(words, environment, folder, more=self._own_mounts(), timeout=timeout, feed=feed)

    def run(
        self, commands: Sequence[Command], timeout: float, classpath: Sequence[Path] = (), *, lazy: bool = False
    ) -> Transcript:
        transcript, hide = super().run(commands, timeout, classpath, lazy=lazy), self._secrets.quoted_from_the_jvm
        events = [Event(kind, hide(text) if kind in QUOTING_EVENTS else text) for kind, text in transcript.events]
        return Transcript(transcript.status, hide(transcript.output), events)

    def _failure_to_start(self, ending: Exit) -> NoRunnerError:
        is_from_the_sandbox = ending.output.startswith(("bwrap: ", "unshare: ", "mount: "))
        quoted = self._secrets.hidden_in if is_from_the_sandbox else self._secrets.quoted_from_the_jvm
        ending = ending._replace(output=quoted(ending.output))
        reason = end_of(ending.output)
        is_about_the_sandbox = is_from_the_sandbox and "execvp" not in reason
        if ending.status is None or is_about_the_sandbox or self._emulator:
            return super()._failure_to_start(ending)
        return JvmError(reason or f"it ended with status {ending.status}")
