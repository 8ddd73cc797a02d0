"""Turns a container of Kubernetes' manifests into the conditions of a deployment."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from packager.errors import RecipeError
from packager.files import disk
from packager.inputs.kubernetes_objects import (
    Container,
    Metadata,
    PodSpec,
    Projection,
    Reference,
    Values,
    Volume,
    VolumeMount,
    converted,
    objects_in,
    pod_in,
)
from packager.systems.conditions import Conditions, Content, GivenFile, Mount, plain_path, unknown_value

READ_ONLY_VOLUMES = {"configMap", "secret", "projected", "downwardAPI", "image"}
CLAIM: dict[str, Any] = {"persistentVolumeClaim": {}}  # a StatefulSet has volumes that its Pod does not list
CONFIG_MAP, SECRET = "ConfigMap", "Secret"
HELM_HOOK = "helm.sh/hook"
LONGEST_VALUE = 1 << 17  # Linux's limit for one variable
READABLE_BY_GROUP = 0o440

_Given = dict[tuple[str, str, str], dict[str, bytes]]  # by kind, namespace and name


class _Choice(NamedTuple):
    """A container, with its workload."""

    container: Container
    pod: PodSpec
    metadata: Metadata
    file: Path

    @property
    def names(self) -> list[str]:
        """Returns what --container may call it, the shortest first."""
        steps = [self.metadata.namespace, self.metadata.name, self.container.name]
        return [name for start in (2, 1, 0) if (name := "/".join(filter(None, steps[start:])))]


class _Reader:
    def __init__(self, choice: _Choice, given: _Given) -> None:
        self._container, self._pod, self._metadata, self._file = choice
        self._given, self._secrets = given, list[str]()
        self._variables, self._unknown_prefixes = dict[str, str](), list[str]()

    def _values(self, kind: str, name: str) -> dict[str, bytes] | None:
        """What names no namespace is applied to the same one as the rest."""
        own = self._metadata.namespace
        by_namespace = {key[1]: values for key, values in self._given.items() if key[::2] == (kind, name)}
        fitting = [own, ""] if own else ["", "default", *(by_namespace if len(by_namespace) == 1 else ())]
        values = next((by_namespace[each] for each in fitting if each in by_namespace), None)
        if kind == SECRET:
            self._secrets += (value.decode(errors="replace") for value in (values or {}).values() if value)
        return values

    def _texts(self, config_map: Reference | None, secret: Reference | None) -> dict[str, str] | None:
        reference = config_map or secret
        values = self._values(CONFIG_MAP if config_map else SECRET, reference.name) if reference else None
        return None if values is None else {key: value.decode(errors="replace") for key, value in values.items()}

    def _expanded(self, text: str) -> str:
        """Kubernetes fills in `$(NAME)`, and leaves it as it is if there is no such variable."""
        size = 0

        def value_of(reference: re.Match[str]) -> str:
            nonlocal size
            if not (name := reference[1]):
                return "$"
            may_be_set = name.startswith(tuple(self._unknown_prefixes))
            value = self._variables.get(name, unknown_value(name) if may_be_set else reference[0])
            if (size := size + len(value)) > LONGEST_VALUE:
                cause = f"Filling in $({name}) gives a value above Linux's limit of {LONGEST_VALUE >> 10} KiB"
                raise RecipeError(cause, "Correct the manifest.", file=self._file)
            return value

        return re.sub(r"\$\$|\$\(([\w.-]+)\)", value_of, text)

    def _read_environment(self) -> None:
        for source in self._container.env_from:
            values = self._texts(source.config_map_ref, source.secret_ref)
            self._variables |= {source.prefix + name: value for name, value in (values or {}).items()}
            self._unknown_prefixes += [source.prefix] if values is None else []
        for each in self._container.env:
            if each.value_from:
                references = (each.value_from.config_map_key_ref, each.value_from.secret_key_ref)
                key = next((reference.key for reference in references if reference), "")
                self._variables[each.name] = (self._texts(*references) or {}).get(key, unknown_value(each.name))
            else:
                self._variables[each.name] = self._expanded(each.value)

    def _projected(self, kind: str, projection: Projection, mode: int) -> list[GivenFile] | None:
        values = self._values(kind, projection.secret_name or projection.name)
        if values is None:
            return None
        group = self._pod.security_context.fs_group
        items = [(each.key, each.path, mode if each.mode is None else each.mode) for each in projection.items]
        return [
            GivenFile(plain_path(path)[1:], values[key], own_mode | (READABLE_BY_GROUP if group else 0), group or 0)
            for key, path, own_mode in items or [(key, key, mode) for key in values]
            if key in values
        ]

    def _files_of(self, volume: Volume) -> list[GivenFile] | None:
        """Returns None unless all of them were given."""
        files: list[GivenFile] = []
        for source in volume.projected.sources if volume.projected else [volume]:
            if (projection := source.config_map or source.secret) is None:
                return None
            mode = (volume.projected or projection).default_mode
            if (own := self._projected(CONFIG_MAP if source.config_map else SECRET, projection, mode)) is None:
                return None
            files += own
        return files

    def _of_settings(self, mount: VolumeMount, files: list[GivenFile] | None) -> Mount:
        place, inner = plain_path(mount.mount_path), plain_path(mount.sub_path or self._expanded(mount.sub_path_expr))
        if files is None:
            return Mount(place, is_writable=False, content=Content.UNKNOWN, is_a_file=inner != "/")
        chosen = (each for each in files if inner == "/" or Mount(inner).covers(f"/{each.name}"))
        below = tuple(each._replace(name=f"/{each.name}".removeprefix(inner).lstrip("/")) for each in chosen)
        is_a_file = any(not each.name for each in below)
        return Mount(place, is_writable=False, content=Content.GIVEN, is_a_file=is_a_file, files=below)

    def _mounts(self) -> Iterator[Mount]:
        pod = self._pod
        others = (each for each in (*pod.init_containers, *pod.containers) if each is not self._container)
        filled_by_others = {mount.name for each in others for mount in each.volume_mounts if not mount.read_only}
        for mount in self._container.volume_mounts:
            keys = next((each for each in pod.volumes if each.get("name") == mount.name), CLAIM)
            if not READ_ONLY_VOLUMES.isdisjoint(keys):
                yield self._of_settings(mount, self._files_of(converted(Volume, keys, self._file)))
                continue
            is_read_only = any(isinstance(each, dict) and each.get("readOnly") for each in keys.values())
            is_empty = keys.keys() <= {"name", "emptyDir"} and mount.name not in filled_by_others
            yield Mount(
                plain_path(mount.mount_path),
                is_writable=not (mount.read_only or is_read_only),
                content=Content.NOTHING if is_empty else Content.UNKNOWN,
            )

    def conditions(self) -> Conditions:
        self._read_environment()
        container, mounts = self._container, tuple(self._mounts())
        own, shared = container.security_context, self._pod.security_context
        user = shared.run_as_user if own.run_as_user is None else own.run_as_user
        command, arguments = (tuple(map(self._expanded, words)) for words in (container.command, container.args))
        return Conditions(
            read_only=own.read_only_root_filesystem,
            user="" if user is None else str(user),
            is_never_root=bool(shared.run_as_non_root if own.run_as_non_root is None else own.run_as_non_root),
            group=shared.run_as_group if own.run_as_group is None else own.run_as_group,
            other_groups=(*shared.supplemental_groups, *filter(None, [shared.fs_group])),
            mounts=mounts,
            ignores_volumes=True,  # only some container runtimes mount something there
            environment=tuple(self._variables.items()),
            unknown_prefixes=tuple(self._unknown_prefixes),
            secrets=tuple(dict.fromkeys(self._secrets)),
            entrypoint=command or None,
            arguments=arguments if command or arguments else None,
            folder=container.working_dir,
        )


def _chosen(choices: Sequence[_Choice], wanted: str, file: Path) -> _Choice:
    """A chart's tests and migrations count only if they are asked for."""
    chosen = [each for each in choices if not wanted or wanted in each.names]
    chosen = [each for each in chosen if HELM_HOOK not in each.metadata.annotations] or chosen
    if len(chosen) == 1:
        return chosen[0]
    all_names = [name for each in choices for name in set(each.names)]
    names = (next((name for name in each.names if all_names.count(name) == 1), "?") for each in choices)
    fix = f"Pick one with --container: {', '.join(names)}." if choices else "Give it a Pod, a Deployment or their like."
    called = f" called {wanted}" if wanted else ""
    raise RecipeError(f"It has {len(chosen)} containers{called}, and one is needed", fix, file=file)


def read(files: Sequence[str], container_name: str) -> Conditions:
    """The files hold one container that counts, and perhaps the ConfigMaps and Secrets that it takes values from."""
    choices, given, paths = list[_Choice](), _Given(), list(map(disk.user_path, files))
    for path in paths:
        if not path.is_file():
            raise RecipeError("It is not a file", "Give --kubernetes a YAML or JSON file.", file=path)
        for keys in objects_in(path):
            if keys.get("kind") in (CONFIG_MAP, SECRET):
                values = converted(Values, keys, path)
                try:
                    given[values.kind, values.metadata.namespace, values.metadata.name] = values.decoded()
                except ValueError:
                    raise RecipeError("A Secret's `data` is not base64", "Use `stringData`.", file=path) from None
            elif pod := pod_in(keys, path):
                metadata = converted(Metadata, keys.get("metadata", {}), path)
                choices += (_Choice(each, pod, metadata, path) for each in pod.containers)
    return _Reader(_chosen(choices, container_name, paths[0]), given).conditions()
