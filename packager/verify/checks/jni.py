"""Findings of native methods that a library's exports show cannot bind.

Only classes that a `Java_` export names are compared here. `classes.py` asks whether the others have a library.
"""

import difflib
from collections.abc import Iterator

from packager.binary import Library
from packager.binary.class_file import Method
from packager.files import disk
from packager.findings import Finding, WarningReason
from packager.jvm.classes import JavaClass
from packager.jvm.jar import Jar
from packager.linker.jni import binds, class_of, jni_exports
from packager.rules import Code
from packager.support.text import some
from packager.verify.planning.plan import BundleSubject, JarSubject, LoadPlan
from packager.verify.planning.selection import exports_for_other_oses

SAME_VERSION = "Use the library and the classes of one version; look for a second version on the class path."


def _dotted(class_name: str) -> str:
    return class_name.replace("/", ".")


def _names(methods: list[Method]) -> str:
    return some(list(dict.fromkeys(method.name for method in methods)))


def _not_registered(library: Library, methods: list[Method]) -> list[Method]:
    """RegisterNatives takes a method's name and descriptor as text. JNI_OnLoad may put a descriptor together."""
    held = disk.holds(library.path, (text for method in methods for text in method))
    has_on_load = jni_exports(library).has_on_load
    return [method for method in methods if method.name not in held or not (has_on_load or method.descriptor in held)]


def _were_released_together(with_class: Jar, with_library: Jar) -> bool:
    """They are one jar, or the second is the first with a classifier."""
    return with_library is with_class or with_library.name.startswith(f"{with_class.name.removesuffix('.jar')}-")


def _finding(library: Library, message: str, fix: str, warning_reason: WarningReason | None = None) -> Finding:
    return Finding(Code.MISSING_JNI_METHOD, library.name, message, fix, warning_reason=warning_reason)


class _Binding:
    """Compares one library with its classes. Several may implement one class, so the exports of them all count."""

    def __init__(self, plan: LoadPlan, library: Library, own_jar: Jar | None) -> None:
        self._class_path, self._exported = plan.application.class_path, plan.jni_names
        self._library, self._exports, self._own_jar = library, jni_exports(library), own_jar
        self._usage, self._known = plan.application.usage, plan.selection.known
        self._hidden_by = plan.selection.hidden_by.get(library)

    def _relocations(self, class_name: str, only_in: Jar | None) -> Iterator[Finding]:
        """Finds shaded classes, whose methods would bind if they were still in the package that the library names."""
        for jar, namesake in self._class_path.namesakes_of(class_name):
            would_bind = [method for method in namesake.methods if binds(class_name, method, self._exports.names)]
            is_bound = any(binds(namesake.name, method, self._exported) for method in namesake.methods)
            if only_in in (None, jar) and 2 * len(would_bind) > len(namesake.methods) and not is_bound:
                message = (
                    f"exports the methods of {_dotted(class_name)}, but that class was relocated to "
                    f"{namesake.title}, in {jar.name}"
                )
                package = _dotted(class_name.rpartition("/")[0])
                fix = f"Stop relocating (shading) {package}: a class's name is compiled into its JNI library."
                yield _finding(self._library, message, fix)

    def _is_as_released(self, jar: Jar, java_class: JavaClass, unbound: list[Method], *, has_a_slip: bool) -> bool:
        """Many bindings declare methods that only other platforms have, or that nobody has written."""
        if self._own_jar is None or not _were_released_together(jar, self._own_jar):
            return False
        if len(unbound) == len(java_class.methods):
            return False
        is_a_dependency = jar.entry.coordinates or jar.outermost or not self._usage.was_named(jar)
        if is_a_dependency or self._known.in_jar(jar) or (jar.is_published and not has_a_slip):
            return True
        elsewhere = exports_for_other_oses(self._own_jar, self._library.os)
        return all(binds(java_class.name, method, elsewhere) for method in unbound)

    def _of_class(self, jar: Jar, java_class: JavaClass) -> Finding | None:
        library, name, title, methods = self._library, java_class.name, java_class.title, java_class.methods
        if java_class.defect:
            message = f"was not compared with {title}, whose class file {java_class.defect}"
            return _finding(library, message, "Build or download the jar again.", WarningReason.UNPROVEN)
        unexported = [method for method in methods if not binds(name, method, self._exported)]
        if self._hidden_by:
            hidden = [method for method in unexported if binds(name, method, self._exports.names)]
            hider = self._hidden_by.jar.name
            message = f"has {_names(hidden)} of {title}, but {hider} hides it with a file that has not"
            return _finding(library, message, f"Take {hider} off the class path, or put it later.") if hidden else None
        mangled = [method for method in unexported if binds(name, method, self._exports.mangled)]
        unbound = list(dict.fromkeys([*mangled, *_not_registered(library, unexported)]))
        if not unbound:
            return None
        lacking = (
            f"lacks {len(unbound)} of the {len(methods)} native methods of {title} in {jar.name}: {_names(unbound)}"
        )
        misspelling = self._misspelling(java_class, unbound)
        if self._is_as_released(jar, java_class, unbound, has_a_slip=bool(mangled or misspelling)):
            return _finding(
                library, lacking, "Its authors released it so. Do not call these.", WarningReason.AS_RELEASED
            )
        if mangled:
            message = f"exports {_names(mangled)} of {title} under C++ names, which the JVM does not look for"
            return _finding(library, message, 'Declare them extern "C", or include the header from javac -h.')
        if len(unbound) == len(methods):
            message = f"exports other methods of {title}, and none that the class in {jar.name} declares"
            return _finding(library, f"{message}: {_names(unbound)}", misspelling or SAME_VERSION)
        fix = f"Calling one throws UnsatisfiedLinkError. {misspelling or SAME_VERSION}"
        return _finding(library, lacking, fix, WarningReason.PARTIAL)

    def _misspelling(self, java_class: JavaClass, unbound: list[Method]) -> str | None:
        """Returns the fix, if an export that binds nothing nearly matches a method."""
        own = (symbol for symbol in self._exports.names if class_of(symbol) == java_class.name)
        spare = [
            each for each in own if not any(binds(java_class.name, method, {each}) for method in java_class.methods)
        ]
        by_ending = {symbol.rpartition("_")[2]: symbol for symbol in sorted(spare)}
        for method in unbound:
            for ending in difflib.get_close_matches(method.name, by_ending, n=1, cutoff=0.8):
                return f"It exports {by_ending[ending]}, which nearly matches {method.name}. Correct the spelling."
        return None

    def findings(self) -> Iterator[Finding]:
        own_jar = self._own_jar
        for class_name in sorted({class_of(symbol) for symbol in self._exports.names | self._exports.mangled}):
            jar = self._class_path.jar_with_class(class_name, near=own_jar)
            if jar is None:
                yield from self._relocations(class_name, None)
                continue
            if own_jar and own_jar.class_names and class_name not in own_jar.class_names:  # it may be a shaded copy
                yield from self._relocations(class_name, own_jar)
            for age, java_class in enumerate(jar.classes.get(class_name, ())):
                if finding := self._of_class(jar, java_class):
                    is_for_older_java = age > 0 and not finding.warning_reason
                    yield finding.as_warning(WarningReason.PARTIAL, when=is_for_older_java)


def bindings_of_bundle(plan: LoadPlan, subject: BundleSubject) -> Iterator[Finding]:
    for library in subject.graph.libraries:
        if jni_exports(library).is_jni:
            yield from _Binding(plan, library, None).findings()


def bindings_of_jar(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    selection = plan.selection
    own = [library for library in subject.graph.libraries if selection.files[library].jar is subject.jar]
    for library in (*own, *filter(selection.is_surely_hidden, selection.libraries.get(subject.jar, ()))):
        if jni_exports(library).is_jni:
            yield from _Binding(plan, library, selection.jar_of_origin(library)).findings()
