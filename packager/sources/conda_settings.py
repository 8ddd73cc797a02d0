"""The user's settings for conda and mamba: a mirror of conda-forge, a proxy, and certificates."""

import os
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from packager.errors import PackagerError
from packager.files import disk
from packager.sources import net

CHANNEL = "conda-forge"


class CondaSettings(Struct, frozen=True):
    """These are conda's own keys."""

    channel_alias: str | None = None
    custom_channels: dict[str, str] | None = None
    mirrored_channels: dict[str, list[str]] | None = None
    proxy_servers: dict[str, str] | None = None
    ssl_verify: bool | str | None = None
    client_ssl_cert: str | None = None

    @property
    def mirror(self) -> str | None:
        """Returns the URL of the folder that holds `linux-64` and the others, if the user has named one."""
        if mirrors := (self.mirrored_channels or {}).get(CHANNEL):
            return os.path.expandvars(mirrors[0]).rstrip("/")
        parent = (self.custom_channels or {}).get(CHANNEL) or self.channel_alias
        return f"{os.path.expandvars(parent).rstrip('/')}/{CHANNEL}" if parent else None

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


def conda_settings() -> CondaSettings:
    """As in conda, a later file overrides an earlier one, and a variable overrides them all."""
    home, keys = Path.home(), dict[str, Any]()
    named = (disk.user_path(os.environ[name]) for name in ("CONDARC", "MAMBARC") if os.environ.get(name))
    for path in (
        home / ".config/conda/.condarc",
        home / ".conda/.condarc",
        home / ".condarc",
        home / ".mambarc",
        *named,
    ):
        keys |= _keys_in(path) if path.is_file() else {}
    if alias := os.environ.get("CONDA_CHANNEL_ALIAS") or os.environ.get("MAMBA_CHANNEL_ALIAS"):
        keys |= {"channel_alias": alias, "custom_channels": None, "mirrored_channels": None}
    if verify := os.environ.get("CONDA_SSL_VERIFY") or os.environ.get("MAMBA_SSL_VERIFY"):
        keys["ssl_verify"] = verify
    return msgspec.convert(keys, CondaSettings)
