"""The user's settings for conda and mamba: a mirror of conda-forge, a proxy, and certificates."""

import os
from collections.abc import Iterator
from pathlib import Path
from string import Template
from typing import Any

import msgspec
from msgspec import Struct

from packager.errors import PackagerError
from packager.files import disk
from packager.files.resources import Table, load_data
from packager.sources import net

CHANNEL = "conda-forge"


class _Places(Table, frozen=True, kw_only=True):
    """The keys are explained in the data file."""

    folders: tuple[str, ...]
    names: tuple[str, ...]
    later_places: tuple[str, ...]


def _mirror(text: str, setting: str) -> str:
    return net.checked_mirror(os.path.expandvars(text), f"`{setting}` in conda's settings")


class CondaSettings(Struct, frozen=True):
    """These are conda's own keys."""

    channels: list[str] | None = None
    default_channels: list[str] | None = None
    channel_alias: str | None = None
    custom_channels: dict[str, str] | None = None
    custom_multichannels: dict[str, list[str]] | None = None
    mirrored_channels: dict[str, list[str]] | None = None
    proxy_servers: dict[str, str] | None = None
    ssl_verify: bool | str | None = None
    client_ssl_cert: str | None = None

    @property
    def mirrors(self) -> list[str]:
        """Returns the URLs of the folders that hold `linux-64` and the others, in the order in which to try them."""
        for setting in ("mirrored_channels", "custom_multichannels"):
            if named := (getattr(self, setting) or {}).get(CHANNEL):
                return [_mirror(each, setting) for each in named]
        listed = (each for each in (*(self.channels or ()), *(self.default_channels or ())) if "://" in each)
        mirrors = [_mirror(each, "channels") for each in listed if CHANNEL in each.rstrip("/").rpartition("/")[2]]
        if parent := (self.custom_channels or {}).get(CHANNEL):
            mirrors.insert(0, f"{_mirror(parent, 'custom_channels')}/{CHANNEL}")
        elif self.channel_alias:
            mirrors.insert(0, f"{_mirror(self.channel_alias, 'channel_alias')}/{CHANNEL}")
        return list(dict.fromkeys(mirrors))

    def access(self, url: str) -> net.Access:
        parts, proxies, verify = net.split(url), self.proxy_servers or {}, str(self.ssl_verify)
        is_a_path = verify.lower() not in ("none", "true", "false", "yes", "no", "truststore", "<system>")
        return net.Access(
            ca_bundle=str(disk.user_path(verify)) if is_a_path else None,
            client_certificate=self.client_ssl_cert,
            trusted_hosts=(parts.hostname or "",) if verify.lower() in ("false", "no") else (),
            proxy=proxies.get(f"{parts.scheme}://{parts.hostname}") or proxies.get(parts.scheme),
        )


def _keys_in(path: Path) -> dict[str, Any]:
    import yaml

    try:
        keys = dict(yaml.safe_load(path.read_bytes()) or {})
        msgspec.convert(keys, CondaSettings)
    except (yaml.YAMLError, TypeError, ValueError, msgspec.ValidationError):
        raise PackagerError("is not a YAML table of conda settings", "Correct it.", file=path) from None
    return keys


def _files() -> Iterator[Path]:
    places, variables = load_data("defaults/conda-settings.toml", _Places), dict(os.environ, HOME=str(Path.home()))
    if program := variables.get("CONDA_EXE"):
        variables.setdefault("CONDA_ROOT", str(Path(program).parent.parent))
    in_folders = (f"{folder}/{name}" for folder in places.folders for name in places.names)
    for template in map(Template, (*in_folders, *places.later_places)):
        if all(variables.get(name) for name in template.get_identifiers()):
            path = disk.user_path(template.substitute(variables))
            yield from sorted(each for each in path.glob("*.y*ml")) if os.path.isdir(path) else [path]  # noqa: PTH112


def _merged(earlier: Any, later: Any) -> Any:
    if isinstance(earlier, dict) and isinstance(later, dict):
        return earlier | later
    return [*later, *earlier] if isinstance(earlier, list) and isinstance(later, list) else later


def conda_settings() -> CondaSettings:
    """As in conda, a later file overrides an earlier one, tables and lists are merged, and a variable comes last."""
    keys = dict[str, Any]()
    for path in (each for each in _files() if os.access(each, os.R_OK) and each.is_file()):
        keys |= {key: _merged(keys.get(key), value) for key, value in _keys_in(path).items()}
    if channels := os.environ.get("CONDA_CHANNELS") or os.environ.get("MAMBA_CHANNELS"):
        keys["channels"] = _merged(keys.get("channels"), [each.strip() for each in channels.split(",")])
    if alias := os.environ.get("CONDA_CHANNEL_ALIAS") or os.environ.get("MAMBA_CHANNEL_ALIAS"):
        keys |= dict.fromkeys(("channels", "default_channels", "custom_channels", "mirrored_channels"))
        keys |= {"channel_alias": alias, "custom_multichannels": None}
    if verify := os.environ.get("CONDA_SSL_VERIFY") or os.environ.get("MAMBA_SSL_VERIFY"):
        keys["ssl_verify"] = verify
    return msgspec.convert(keys, CondaSettings)
