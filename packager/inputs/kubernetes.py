"""Reads the conditions of a deployment from Kubernetes' manifests. The classes have the names of its API."""

import base64
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import Struct

from packager.errors import RecipeError
from packager.files import disk
from packager.files.resources import read_text
from packager.systems.conditions import Conditions, Content, Mount, plain_path, unknown_value

# Where each kind of workload keeps its Pod: a Pod, a PodTemplate, a Deployment and its like, and a CronJob.
PATHS_TO_A_POD = ("spec", "template.spec", "spec.template.spec", "spec.jobTemplate.spec.template.spec")
READ_ONLY_VOLUMES = {"configMap", "secret", "projected", "downwardAPI", "image"}
CLAIM: dict[str, Any] = {"persistentVolumeClaim": {}}  # a StatefulSet has volumes that its Pod does not list
T = TypeVar("T")


class _Keys(Struct, rename="camel"):
    pass


class _Reference(_Keys):
    name: str = ""
    key: str = ""


class _EnvVarSource(_Keys):
    config_map_key_ref: _Reference | None = None
    secret_key_ref: _Reference | None = None


class _EnvVar(_Keys):
    name: str
    value: str = ""
    value_from: _EnvVarSource | None = None


class _EnvFromSource(_Keys):
    prefix: str = ""
    config_map_ref: _Reference | None = None
    secret_ref: _Reference | None = None


class _SecurityContext(_Keys):
    run_as_user: int | None = None
    run_as_group: int | None = None
    read_only_root_filesystem: bool = False
    fs_group: int | None = None
    supplemental_groups: list[int] = []


class _VolumeMount(_Keys):
    name: str
    mount_path: str
    read_only: bool = False
    sub_path: str = ""


class _Container(_Keys):
    name: str
    command: list[str] = []
    args: list[str] = []
    working_dir: str = ""
    env: list[_EnvVar] = []
    env_from: list[_EnvFromSource] = []
    volume_mounts: list[_VolumeMount] = []
    security_context: _SecurityContext = msgspec.field(default_factory=_SecurityContext)


class _PodSpec(_Keys):
    containers: list[_Container]
    init_containers: list[_Container] = []
    volumes: list[dict[str, Any]] = []
    security_context: _SecurityContext = msgspec.field(default_factory=_SecurityContext)


class _Values(_Keys):
    """A ConfigMap or a Secret."""

    kind: str
    metadata: _Reference
    data: dict[str, str] = {}
    string_data: dict[str, str] = {}

    def decoded(self) -> dict[str, str]:
        if self.kind != "Secret":
            return self.data
        decoded = {key: base64.b64decode(text).decode(errors="replace") for key, text in self.data.items()}
        return decoded | self.string_data


_ValuesByName = dict[tuple[str, str], dict[str, str]]  # by kind and name


class _Loader(yaml.SafeLoader):
    """For Kubernetes, a key with no value is absent."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        return {key: value for key, value in super().construct_mapping(node, deep).items() if value is not None}


def _objects_in(path: Path) -> Iterator[dict[str, Any]]:
    """No message quotes the file, which may hold secrets."""
    try:
        documents = [each for each in yaml.load_all(read_text(path), _Loader) if isinstance(each, dict)]
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        line = f" (see line {mark.line + 1})" if (mark := getattr(error, "problem_mark", None)) else ""
        fix = "If it is a Helm template, give the output of `helm template`."
        raise RecipeError(f"It is not valid YAML{line}", fix, file=path) from None
    for document in documents:
        items = document.get("items")
        yield from (each for each in items if isinstance(each, dict)) if isinstance(items, list) else [document]


def _as(shape: type[T], keys: object, path: Path) -> T:
    try:
        return msgspec.convert(keys, shape)
    except msgspec.ValidationError as error:
        raise RecipeError(str(error), "Correct the manifest.", file=path) from None


def _pod_in(keys: Any, path: Path) -> _PodSpec | None:
    for steps in PATHS_TO_A_POD:
        inner = keys
        for step in steps.split("."):
            inner = inner.get(step) if isinstance(inner, dict) else None
        if isinstance(inner, dict) and "containers" in inner:
            return _as(_PodSpec, inner, path)
    return None


def _expanded(text: str, variables: dict[str, str], unknown_prefixes: Sequence[str]) -> str:
    """Kubernetes fills in `$(NAME)`, and leaves it as it is if there is no such variable."""

    def value_of(reference: re.Match[str]) -> str:
        if not (name := reference[1]):
            return "$"
        return variables.get(name, unknown_value(name) if name.startswith(tuple(unknown_prefixes)) else reference[0])

    return re.sub(r"\$\$|\$\(([\w.-]+)\)", value_of, text)


def _values_of(config_map: _Reference | None, secret: _Reference | None, given: _ValuesByName) -> dict[str, str] | None:
    return given.get(("ConfigMap", config_map.name) if config_map else ("Secret", secret.name if secret else ""))


def _environment(container: _Container, given: _ValuesByName) -> tuple[dict[str, str], list[str]]:
    """Also returns the prefixes of the variables that what was not given may set."""
    variables, unknown_prefixes = dict[str, str](), list[str]()
    for source in container.env_from:
        values = _values_of(source.config_map_ref, source.secret_ref, given)
        variables |= {source.prefix + name: value for name, value in (values or {}).items()}
        unknown_prefixes += [source.prefix] if values is None else []
    for each in container.env:
        if each.value_from:
            references = (each.value_from.config_map_key_ref, each.value_from.secret_key_ref)
            key = next((reference.key for reference in references if reference), "")
            variables[each.name] = (_values_of(*references, given) or {}).get(key, unknown_value(each.name))
        else:
            variables[each.name] = _expanded(each.value, variables, unknown_prefixes)
    return variables, unknown_prefixes


def _mounts(pod: _PodSpec, container: _Container) -> Iterator[Mount]:
    others = (each for each in (*pod.init_containers, *pod.containers) if each is not container)
    filled_by_others = {mount.name for each in others for mount in each.volume_mounts if not mount.read_only}
    for mount in container.volume_mounts:
        volume = next((each for each in pod.volumes if each.get("name") == mount.name), CLAIM)
        holds_settings = not READ_ONLY_VOLUMES.isdisjoint(volume)
        is_empty = volume.keys() <= {"name", "emptyDir"} and mount.name not in filled_by_others
        if not (holds_settings and mount.sub_path):  # that is one file of settings
            yield Mount(
                plain_path(mount.mount_path),
                is_writable=not (mount.read_only or holds_settings),
                content=Content.NOTHING if is_empty else Content.UNKNOWN,
            )


def _conditions(pod: _PodSpec, container: _Container, given: _ValuesByName) -> Conditions:
    variables, unknown_prefixes = _environment(container, given)
    own, shared = container.security_context, pod.security_context
    user = shared.run_as_user if own.run_as_user is None else own.run_as_user
    command, arguments = (
        tuple(_expanded(word, variables, unknown_prefixes) for word in words)
        for words in (container.command, container.args)
    )
    return Conditions(
        read_only=own.read_only_root_filesystem,
        user="" if user is None else str(user),
        group=shared.run_as_group if own.run_as_group is None else own.run_as_group,
        other_groups=(*shared.supplemental_groups, *filter(None, [shared.fs_group])),
        mounts=tuple(_mounts(pod, container)),
        ignores_volumes=True,  # only some container runtimes mount something there
        environment=tuple(variables.items()),
        unknown_prefixes=tuple(unknown_prefixes),
        entrypoint=command or None,
        arguments=arguments if command or arguments else None,
        folder=container.working_dir,
    )


def read(files: Sequence[str], container_name: str) -> Conditions:
    """The files hold one container that counts, and perhaps the ConfigMaps and Secrets that it takes values from."""
    pods, given, paths = list[_PodSpec](), _ValuesByName(), list(map(disk.user_path, files))
    for path in paths:
        if not path.is_file():
            raise RecipeError("It is not a file", "Give --kubernetes a YAML or JSON file.", file=path)
        for keys in _objects_in(path):
            if keys.get("kind") in ("ConfigMap", "Secret"):
                values = _as(_Values, keys, path)
                try:
                    given[values.kind, values.metadata.name] = values.decoded()
                except ValueError:
                    raise RecipeError("A Secret's `data` is not base64", "Use `stringData`.", file=path) from None
            pods += filter(None, [_pod_in(keys, path)])
    containers = [(pod, each) for pod in pods for each in pod.containers]
    chosen = [(pod, each) for pod, each in containers if container_name in ("", each.name)]
    if len(chosen) != 1:
        names = ", ".join(each.name for _, each in containers)
        fix = f"Pick one with --container: {names}." if names else "Give it a Pod, a Deployment, a Job or their like."
        called = f" called {container_name}" if container_name else ""
        raise RecipeError(f"It has {len(chosen)} containers{called}, and one is needed", fix, file=paths[0])
    return _conditions(*chosen[0], given)
