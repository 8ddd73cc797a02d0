"""The cache root that DJL and the downloading loader share."""

from functools import cache

from packager.config.keys import Table
from packager.support.resources import load_data


class JvmCache(Table, frozen=True, kw_only=True):
    """The keys are explained in the data file."""

    variables: tuple[str, ...]
    folder_in_home: str
    offline_variable: str
    offline_properties: tuple[str, ...]


@cache
def jvm_cache() -> JvmCache:
    return load_data("defaults/jvm-cache.toml", JvmCache)
