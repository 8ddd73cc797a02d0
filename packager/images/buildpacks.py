"""What the launcher of Cloud Native Buildpacks starts, by the sections on launching in their specification."""

import posixpath
import tomllib

import msgspec
from msgspec import Struct

from packager.files.tree import FileTree
from packager.images.shell_tools import Process

PROCESSES, LAUNCHER = "/cnb/process", "/cnb/lifecycle/launcher"
SEARCH_PATHS = {"bin": "PATH", "lib": "LD_LIBRARY_PATH"}  # a layer's folders join these


class _Process(Struct, rename="kebab"):
    type: str
    command: str | list[str]
    args: list[str] = []
    direct: bool = True
    working_dir: str = ""


class _Buildpack(Struct):
    id: str


class _Metadata(Struct):
    processes: list[_Process] = []
    buildpacks: list[_Buildpack] = []


def _changed(files: FileTree, path: str, old: str | None) -> str | None:
    """Each file sets the variable that it is named for, in the way that its ending says."""
    stem, ending = posixpath.splitext(path)
    value, separator = files.text_of(path), files.text_of(f"{stem}.delim")
    match ending:
        case "" | ".override":
            return value
        case ".default":
            return old or value
        case ".append":
            return separator.join(filter(None, (old, value)))
        case ".prepend":
            return separator.join(filter(None, (value, old)))
    return old


def _add_layer(files: FileTree, layer: str, process_type: str, environment: dict[str, str]) -> None:
    for folder, name in SEARCH_PATHS.items():
        if files.has_folder(f"{layer}/{folder}"):
            environment[name] = ":".join(filter(None, (f"{layer}/{folder}", environment.get(name))))
    for folder in ("env", "env.launch", f"env.launch/{process_type}"):
        for path in files.matching("*", f"{layer}/{folder}"):
            name = posixpath.basename(path).partition(".")[0]
            if not files.has_folder(path) and (value := _changed(files, path, environment.get(name))) is not None:
                environment[name] = value


def _is_the_launcher(entry_point: Process) -> bool:
    return any(word == LAUNCHER or posixpath.dirname(word) == PROCESSES for word in entry_point.words[:1])


def programs_run_before(files: FileTree, entry_point: Process) -> list[str]:
    """Returns the programs and scripts with which buildpacks change the environment at each start."""
    layers = entry_point.environment.get("CNB_LAYERS_DIR", "/layers")
    patterns = ("*/*/exec.d/*", "*/*/profile.d/*") if _is_the_launcher(entry_point) else ()
    return [path for pattern in patterns for path in files.matching(pattern, layers)]


def process_of(files: FileTree, entry_point: Process) -> Process | None:
    """Returns the process that a buildpack's launcher starts, or None for another kind of image."""
    if not _is_the_launcher(entry_point):
        return None
    program, environment = entry_point.words[0], entry_point.environment
    layers, wanted = environment.get("CNB_LAYERS_DIR", "/layers"), posixpath.basename(program)
    try:
        metadata = msgspec.convert(tomllib.loads(files.text_of(f"{layers}/config/metadata.toml")), _Metadata)
    except (ValueError, msgspec.ValidationError):
        return None
    wanted = environment.get("CNB_PROCESS_TYPE", "web") if program == LAUNCHER else wanted
    process = next((each for each in metadata.processes if each.type == wanted), None)
    if process is None:
        return None
    own = dict(environment)
    for buildpack in metadata.buildpacks:
        for layer in files.matching("*", f"{layers}/{buildpack.id.replace('/', '_')}"):
            _add_layer(files, layer, wanted, own)
    words = [*([process.command] if isinstance(process.command, str) else process.command), *process.args]
    folder = process.working_dir or environment.get("CNB_APP_DIR", "/workspace")
    return Process(words if process.direct else ["bash", "-c", " ".join(words)], own, folder)
