"""What a class shows about native code: its native methods, the libraries that it names, and the names it looks up."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from packager.binary import is_library_name
from packager.binary.class_file import Call, ClassFile, Method, may_have_native_methods
from packager.binary.reader import FormatError
from packager.jvm.jar_words import LoaderKind, jar_words
from packager.jvm.jdk import jdk_facts
from packager.jvm.library_requests import STRING, Load, loader_called, loads_in, may_load

SYMBOL_LOOKUP = "java/lang/foreign/SymbolLookup"
_LIBRARY_ENDING = re.compile(rb"\.(?:so(?![a-zA-Z])|dll|dylib|jnilib)")
INITIALISER = Method("<clinit>", "()V")
MAJOR_VERSION_OF_JAVA_0 = 44
_PLAIN_PATH = re.compile(r"[\w./+-]*/[\w.+-]+")
_C_NAME = re.compile(r"[A-Za-z_]\w*")
_INSISTS = ("get", "orElseThrow")  # on an Optional's value

Steps = Mapping[Method, Sequence[str | Call]]


class JavaClass(NamedTuple):
    name: str  # with slashes
    release: int = 0  # in a multi-release jar, the first Java that takes it
    methods: Sequence[Method] = ()  # the native ones
    is_bound_otherwise: bool = False  # by JNA, say, so its native methods need no JNI library
    resources: Sequence[str] = ()  # the libraries that it names by their whole path in a jar
    lookups: Sequence[str] = ()  # the symbols that it must find through java.lang.foreign
    strings: Sequence[str] = ()  # all that it has, if it has lookups
    uses_default_lookup: bool = False
    defect: str = ""
    awt_uses: Sequence[str] = ()  # keys of [awt] in jdk.toml
    java: int = 0  # the oldest Java that can run it
    modules: Sequence[str] = ()  # those of the JDK, apart from java.base, that its static initialiser needs
    loads: Sequence[Load] = ()
    extracts: Sequence[str] = ()  # all its strings, if it copies a resource to a file and loads that

    @property
    def title(self) -> str:
        return self.name.replace("/", ".") + (f" (for Java {self.release} and later)" if self.release else "")

    @property
    def package(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def is_bound_by_our_helper(self) -> bool:
        """Tells whether it is the class of this tool's loader whose native methods the helper library registers."""
        return self.name.endswith("$Names") and {method.name for method in self.methods} == {"registry", "standBefore"}

    def places_of(self, resource: str) -> tuple[str, str]:
        """A class loader takes a path from the root, and the class itself from its package."""
        return resource.removeprefix("/"), f"{self.package}/{resource}"


def _takes_a_string(step: str | Call) -> bool:
    return isinstance(step, Call) and STRING in step.method.descriptor.partition(")")[0]


def _uses(steps: Sequence[str | Call]) -> Iterator[tuple[str | None, Call, str | Call | None]]:
    """Yields each call that takes a string: the constant that it gets, if any; the call; and the step after it."""
    constant = None
    for index, step in enumerate(steps):
        if isinstance(step, str):
            constant = step
        elif _takes_a_string(step):
            yield constant, step, steps[index + 1] if index + 1 < len(steps) else None
            constant = None


def _resources(steps: Steps) -> list[str]:
    """A path is none if it is only the end of one, or if the class may look for it on the disk."""
    every = [step for each in steps.values() for step in each]
    calls = {step for step in every if isinstance(step, Call)}
    reads_resources = any(call.method.name.startswith(("getResource", "getSystemResource")) for call in calls)
    if not reads_resources and any(call.owner.startswith(("java/io/File", "java/nio/file/")) for call in calls):
        return []
    handled = {text for each in steps.values() for text, call, _ in _uses(each) if call.owner.startswith("java/lang/S")}
    paths = [step for step in every if isinstance(step, str) and is_library_name(step) and _PLAIN_PATH.fullmatch(step)]
    on_disk = jar_words().paths_on_disk
    return [path for path in dict.fromkeys(paths) if path not in handled and not re.search(on_disk, path)]


def _must_find(call: Call, after: str | Call | None) -> bool:
    if call.method.name == "findOrThrow":  # jextract writes a method of that name too
        return True
    insists = isinstance(after, Call) and after.method.name in _INSISTS
    return call.owner == SYMBOL_LOOKUP and call.method.name == "find" and insists


def _lookups(name: str, steps: Steps) -> list[str]:
    """Returns the symbols that a class looks up, directly or through one of its own methods."""
    helpers = {
        Call(name, method)
        for method, each in steps.items()
        if method.descriptor.count(STRING) == 1
        and any(text is None and _must_find(call, after) for text, call, after in _uses(each))
    }
    uses = (use for each in steps.values() for use in _uses(each))
    names = (text for text, call, after in uses if text and (call in helpers or _must_find(call, after)))
    return list(filter(_C_NAME.fullmatch, dict.fromkeys(names)))


@cache
def _other_binders() -> re.Pattern[bytes]:
    return re.compile("|".join(map(re.escape, jar_words().other_binders)).encode())


def _awt_uses(data: bytes) -> list[str]:
    """A constant is stored after its length, so a method's name is found only where it stands whole."""
    return [
        name
        for name, use in (jdk_facts().awt.items() if b"java/awt/" in data else ())
        if any(each.encode() in data for each in use.classes)
        and any(len(each).to_bytes(2) + each.encode() in data for each in use.methods)
    ]


def java_needed_by(data: bytes) -> int:
    return int.from_bytes(data[6:8]) - MAJOR_VERSION_OF_JAVA_0


def _modules(steps: Steps) -> list[str]:
    calls = (step for step in steps.get(INITIALISER, ()) if isinstance(step, Call))
    packages = {call.owner.rpartition("/")[0] for call in calls}
    return [module for module, own in jdk_facts().packages_of_modules.items() if not packages.isdisjoint(own)]


def read_class(name: str, release: int, data: bytes, *, is_beside_libraries: bool = False) -> JavaClass | None:
    """Reads a class. Returns None if it has nothing to do with native code. Damage counts only beside libraries."""
    names_library, is_foreign, awt_uses = _LIBRARY_ENDING.search(data), b"java/lang/foreign/" in data, _awt_uses(data)
    has_telling_code = bool(names_library or is_foreign or may_load(data))
    if not (is_beside_libraries or has_telling_code or awt_uses or may_have_native_methods(data)):
        return None
    try:
        file = ClassFile(data)
        methods = file.native_methods()
        if not (methods or has_telling_code or awt_uses):
            return None
        steps = file.steps() if has_telling_code else file.steps(only=INITIALISER.name) if methods else {}
        calls = {step for each in steps.values() for step in each if isinstance(step, Call)}
        has_loads = any(loader_called(call.owner, call.method.name) for call in calls)
        bodies = list(file.bodies(name)) if has_loads else []
        loads = list(loads_in(bodies, lambda owner: bodies if owner == name else ()))
    except FormatError as error:
        return JavaClass(name, release, defect=str(error))
    strings = [step for each in steps.values() for step in each if isinstance(step, str)]
    extracts = b"getResource" in data and any(load.loader == LoaderKind.PATH for load in loads)
    lookups = _lookups(name, steps) if is_foreign else []
    found = JavaClass(
        name,
        release,
        methods,
        is_bound_otherwise=bool(_other_binders().search(data)),
        resources=_resources(steps) if names_library else [],
        lookups=lookups,
        strings=strings if lookups else [],
        uses_default_lookup=b"defaultLookup" in data,
        awt_uses=awt_uses,
        java=java_needed_by(data),
        modules=_modules(steps),
        loads=loads,
        extracts=strings if extracts else [],
    )
    return found if any((methods, found.resources, lookups, awt_uses, loads)) else None
