"""Findings about native methods that a library's exports show cannot bind.

Only classes that a `Java_` export names are read. So a class that is bound by RegisterNatives or by JNA, or that
belongs to another OS, is never a finding.
"""

import mmap
from collections.abc import Collection, Iterable, Iterator

from packager.binary import Library
from packager.binary.class_file import Method, native_methods
from packager.binary.reader import FormatError
from packager.linker.jni import class_of, jni_exports, symbols_for
from packager.verify.inputs.application import Application
from packager.verify.inputs.jars import Jar
from packager.verify.results import Finding, error, some, warning

CODE = "missing-jni-method"


def _dotted(class_name: str) -> str:
    return class_name.replace("/", ".")


def _binds(class_name: str, method: Method, symbols: Collection[str]) -> bool:
    return any(symbol in symbols for symbol in symbols_for(class_name, method))


def _not_registered(library: Library, methods: list[Method]) -> list[Method]:
    """RegisterNatives takes a method's name and descriptor as text. JNI_OnLoad may put a descriptor together."""
    if not methods:
        return []
    with library.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:

        def holds(text: str) -> bool:
            return content.find(text.encode("utf-8", "surrogatepass") + b"\0") >= 0

        return [
            method
            for method in methods
            if not holds(method.name) or not (jni_exports(library).has_on_load or holds(method.descriptor))
        ]


class Binding:
    """`libraries` are all that the application has for the platform, since several may serve one class."""

    def __init__(self, application: Application, libraries: Iterable[Library]) -> None:
        self._application = application
        self._exported = frozenset().union(*(jni_exports(library).names for library in libraries))

    def _relocations(self, library: Library, class_name: str, only_in: Jar | None) -> Iterator[Finding]:
        """Classes of another package whose methods would bind, had they stayed where the library expects them."""
        for jar, namesake in self._application.namesakes_of(class_name):
            if only_in not in (None, jar):
                continue
            methods = native_methods(jar.read_class(namesake))
            would_bind = [method for method in methods if _binds(class_name, method, jni_exports(library).names)]
            is_bound = any(_binds(namesake, method, self._exported) for method in methods)
            if 2 * len(would_bind) > len(methods) and not is_bound:
                message = (
                    f"exports the methods of {_dotted(class_name)}, but that class was relocated to "
                    f"{_dotted(namesake)}, in {jar.name}"
                )
                package = _dotted(class_name.rpartition("/")[0])
                fix = f"Stop relocating (shading) {package}: a class's name is compiled into its JNI library."
                yield error(CODE, library.name, message, fix)

    def _of_class(self, library: Library, jar: Jar, class_name: str) -> Iterator[Finding]:
        methods = native_methods(jar.read_class(class_name))
        unexported = [method for method in methods if not _binds(class_name, method, self._exported)]
        mangled = [method.name for method in unexported if _binds(class_name, method, jni_exports(library).mangled)]
        unbound = _not_registered(library, unexported)
        title, names = _dotted(class_name), some(list(dict.fromkeys(method.name for method in unbound)))
        same_version = "Use the library and the classes of one version; look for a second version on the class path."
        if mangled:
            message = f"exports {some(mangled)} of {title} under C++ names, which the JVM does not look for"
            yield error(CODE, library.name, message, 'Declare them extern "C", or include the header from javac -h.')
        elif unbound and len(unbound) == len(methods):
            message = f"exports other methods of {title}, and none that the class in {jar.name} declares: {names}"
            yield error(CODE, library.name, message, same_version)
        elif unbound:
            message = f"lacks {len(unbound)} of the {len(methods)} native methods of {title} in {jar.name}: {names}"
            yield warning(CODE, library.name, message, f"Calling one throws UnsatisfiedLinkError. {same_version}")

    def findings(self, library: Library, own_jar: Jar | None = None) -> Iterator[Finding]:
        exports = jni_exports(library)
        for class_name in sorted({class_of(symbol) for symbol in exports.names | exports.mangled}):
            jar = self._application.jar_with_class(class_name)
            try:
                if jar is None:
                    yield from self._relocations(library, class_name, None)
                    continue
                if own_jar and own_jar.classes and class_name not in own_jar.classes:  # it may be a shaded copy
                    yield from self._relocations(library, class_name, own_jar)
                yield from self._of_class(library, jar, class_name)
            except FormatError as problem:
                message = f"was not compared with {_dotted(class_name)}, whose class file {problem}"
                yield warning(CODE, library.name, message, "Build or download the jar again.")
