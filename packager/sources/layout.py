"""The usual layout of an installed package, from `platforms/defaults/whole-packages.toml`."""

from functools import cache

from packager.files.resources import Table, load_data

# conda's Windows packages keep here what others have at their top.
WINDOWS_TOP = "Library/"


class UsualLayout(Table, frozen=True, kw_only=True):
    """The keys are explained in the data file."""

    layout_folders: tuple[str, ...]
    program_folders: tuple[str, ...]
    not_needed: tuple[str, ...]
    not_opened: tuple[str, ...]
    system_prefixes: tuple[str, ...]
    bundled_certificates: tuple[str, ...]
    machine_certificates: tuple[str, ...]


@cache
def usual_layout() -> UsualLayout:
    return load_data("defaults/whole-packages.toml", UsualLayout)
