"""Reads Kubernetes' manifests. The classes have the names of its API."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import msgspec
import yaml
from msgspec import Struct

from packager.errors import RecipeError
from packager.files.resources import read_text

# Where each kind of workload keeps its Pod: a Pod, a PodTemplate, a Deployment and its like, and a CronJob.
PATHS_TO_A_POD = ("spec", "template.spec", "spec.template.spec", "spec.jobTemplate.spec.template.spec")
T = TypeVar("T")


class _Keys(Struct, rename="camel"):
    pass


class Reference(_Keys):
    name: str = ""
    key: str = ""


class _EnvVarSource(_Keys):
    config_map_key_ref: Reference | None = None
    secret_key_ref: Reference | None = None


class _EnvVar(_Keys):
    name: str
    value: str = ""
    value_from: _EnvVarSource | None = None


class _EnvFromSource(_Keys):
    prefix: str = ""
    config_map_ref: Reference | None = None
    secret_ref: Reference | None = None


class _SecurityContext(_Keys):
    run_as_user: int | None = None
    run_as_group: int | None = None
    run_as_non_root: bool | None = None
    read_only_root_filesystem: bool = False
    fs_group: int | None = None
    supplemental_groups: list[int] = []


class VolumeMount(_Keys):
    name: str
    mount_path: str
    read_only: bool = False
    sub_path: str = ""
    sub_path_expr: str = ""


class _KeyToPath(_Keys):
    key: str
    path: str
    mode: int | None = None


class Projection(_Keys):
    """The files that a volume takes from one ConfigMap or Secret."""

    name: str = ""
    secret_name: str = ""
    items: list[_KeyToPath] = []
    default_mode: int = 0o644


class _Projections(_Keys):
    config_map: Projection | None = None
    secret: Projection | None = None


class _Projected(_Keys):
    sources: list[_Projections] = []
    default_mode: int = 0o644


class Volume(_Projections):
    name: str = ""
    projected: _Projected | None = None


class Container(_Keys):
    name: str = ""  # Knative needs none
    command: list[str] = []
    args: list[str] = []
    working_dir: str = ""
    env: list[_EnvVar] = []
    env_from: list[_EnvFromSource] = []
    volume_mounts: list[VolumeMount] = []
    security_context: _SecurityContext = msgspec.field(default_factory=_SecurityContext)


class PodSpec(_Keys):
    containers: list[Container]
    init_containers: list[Container] = []
    volumes: list[dict[str, Any]] = []
    security_context: _SecurityContext = msgspec.field(default_factory=_SecurityContext)


class Metadata(_Keys):
    name: str = ""
    namespace: str = ""
    annotations: dict[str, Any] = {}


class Values(_Keys):
    """A ConfigMap or a Secret."""

    kind: str
    metadata: Metadata
    data: dict[str, str] = {}
    binary_data: dict[str, str] = {}
    string_data: dict[str, str] = {}

    def decoded(self) -> dict[str, bytes]:
        encoded, plain = (self.data, self.string_data) if self.kind == "Secret" else (self.binary_data, self.data)
        files = {key: base64.b64decode(text) for key, text in encoded.items()}
        return files | {key: text.encode(errors="replace") for key, text in plain.items()}


class _Loader(yaml.SafeLoader):
    """For Kubernetes, a key with no value is absent, and a date or a lone `=` is text."""

    yaml_constructors: ClassVar = yaml.SafeLoader.yaml_constructors | {
        f"tag:yaml.org,2002:{kind}": yaml.SafeLoader.construct_yaml_str for kind in ("timestamp", "value")
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        return {key: value for key, value in super().construct_mapping(node, deep).items() if value is not None}


def objects_in(path: Path) -> Iterator[dict[str, Any]]:
    """No message quotes the file, which may hold secrets."""
    text = read_text(path)
    text = text.replace("\t", " ") if text.lstrip().startswith("{") else text  # JSON may be indented with tabs
    try:
        documents = [each for each in yaml.load_all(text, _Loader) if isinstance(each, dict)]
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        line = f" (see line {mark.line + 1})" if (mark := getattr(error, "problem_mark", None)) else ""
        fix = "If it is a Helm template, give the output of `helm template`."
        raise RecipeError(f"It is not valid YAML{line}", fix, file=path) from None
    for document in documents:
        items = document.get("items")
        yield from (each for each in items if isinstance(each, dict)) if isinstance(items, list) else [document]


def converted(shape: type[T], keys: object, path: Path) -> T:
    try:
        return msgspec.convert(keys, shape, strict=False)  # Helm prints a large number as 1.00068e+09
    except msgspec.ValidationError as error:
        raise RecipeError(str(error), "Correct the manifest.", file=path) from None


def pod_in(keys: Any, path: Path) -> PodSpec | None:
    for steps in PATHS_TO_A_POD:
        inner = keys
        for step in steps.split("."):
            inner = inner.get(step) if isinstance(inner, dict) else None
        if isinstance(inner, dict) and "containers" in inner:
            return converted(PodSpec, inner, path)
    return None
