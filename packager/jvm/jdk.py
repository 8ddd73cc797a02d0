"""What a JDK is made of, from `platforms/systems/jdk.toml`."""

from functools import cache

from packager.files.resources import Table, load_data


class AwtUse(Table, frozen=True, kw_only=True):
    doing: str
    classes: tuple[str, ...]
    methods: tuple[str, ...]
    libraries: tuple[str, ...]
    libraries_for_some: tuple[str, ...] = ()
    needs_a_font: bool = False
    call: str


class JdkFacts(Table, frozen=True, kw_only=True):
    """The keys are explained in the data file."""

    usual_homes: tuple[str, ...]
    library_folders: tuple[str, ...]
    virtual_machines: tuple[str, ...]
    core_libraries: tuple[str, ...]
    class_stores: tuple[str, ...]
    usual_library_path: tuple[str, ...]
    jni_folders: tuple[str, ...]
    options_since: dict[str, int]
    home_from_variable_since: int
    packages_of_modules: dict[str, tuple[str, ...]]
    shells: tuple[str, ...]
    user_switchers: tuple[str, ...]
    wrappers: dict[str, str]
    fontconfig: str
    fontconfig_folder: str
    own_font_lists: tuple[str, ...]
    font_list_property: str
    font_files: tuple[str, ...]
    usual_font_folders: tuple[str, ...]
    awt: dict[str, AwtUse]


@cache
def jdk_facts() -> JdkFacts:
    return load_data("systems/jdk.toml", JdkFacts)
