"""Plans a bundle's loads, from its manifest, its client or a built-in recipe."""

from collections.abc import Iterator, Sequence

from packager.binary import Library
from packager.djl.loading import client_loads
from packager.errors import PackagerError
from packager.files.names import matches
from packager.findings import Finding
from packager.formats.manifest import Kind
from packager.inputs.bundle import Bundle
from packager.linker import Graph, base_name, fits, link
from packager.linker.jni import jni_exports
from packager.linker.minimum_versions import oldest_os
from packager.recipes.bridges import bridge_of
from packager.recipes.products import smoke_of, smoke_of_probe
from packager.recipes.recipe import Smoke
from packager.recipes.runtime_libraries import runtime_names
from packager.rules import Code
from packager.systems.deployment import Deployment
from packager.verify.options import Options
from packager.verify.planning.entry import client_for, entry_names, find_entry, recipe_for
from packager.verify.planning.files_on_disk import FilesOnDisk
from packager.verify.planning.for_jars import alternatives
from packager.verify.planning.plan import BundleSubject, Evidence, Provenance


def listing_beside(entry: Library, bundle: Bundle) -> list[str]:
    return sorted((path.name for path in bundle.paths if path.parent == entry.path.parent), key=str.upper)


class _Planner:
    def __init__(self, bundle: Bundle, entry: Library, deployment: Deployment, options: Options) -> None:
        self.bundle, self.entry, self.deployment, self.options = bundle, entry, deployment, options
        self.platform = deployment.platform
        self.client = client_for(bundle, options)
        self.files = FilesOnDisk(bundle, self.platform)
        # The manifest speaks for its own main library only. Without one, a built-in recipe may know the entry.
        is_main = bundle.manifest and entry.path.as_posix().endswith(f"/{bundle.manifest.main}")
        self.manifest = bundle.manifest if is_main else None
        self.plugins, self.programs = (self._of_kind("plugin"), self._of_kind("program")) if is_main else ([], [])
        self.bridges = self._bridges()
        self.plugins += self.bridges[:1]
        self.recipe = None if self.manifest else recipe_for(entry.path, self.platform)
        self.loads = self._loads()
        self.runtime = self.manifest.runtime if self.manifest else ()
        if self.recipe:
            self.runtime = runtime_names(self.recipe, self.link(list(self.loads)), {}, self.files.named)

    def _of_kind(self, kind: Kind) -> list[Library]:
        return [self.files.library(path) for path in self.bundle.paths_of(kind)]

    def _helper(self) -> list[Library]:
        path = self.manifest.helper_path if self.manifest else ""
        return list(filter(None, [self.files.at(self.entry.path.with_name(path))])) if path and "/" not in path else []

    def _bridges(self) -> list[Library]:
        """Returns the product's bridge, and then the copies of it that a client loads."""
        bridge = bridge_of(self.manifest.name) if self.manifest else None
        if not (self.manifest and bridge):
            return []
        names = [bridge.file_name(self.platform.os), *bridge.client.jni_names(self.platform)]
        found = (self.files.at(self.entry.path.with_name(name)) for name in names if name in self.manifest.file_names)
        return list(filter(None, found))

    def _plugins_for_a_jvm(self) -> list[Library]:
        """A plug-in that takes symbols from a program cannot be loaded anywhere else."""
        return [
            plugin
            for plugin in (self.plugins if self.loads else ())
            if not any(program.has_export(symbol.name) for program in self.programs for symbol in plugin.imports)
        ]

    def _loads(self) -> dict[Library, Evidence]:
        entry = self.entry
        if self.client:
            listing = listing_beside(entry, self.bundle)
            names = client_loads(self.client, self.platform, entry.name, listing)
            evidence = Evidence.CLIENT
        elif self.manifest:
            names, evidence = list(self.manifest.system_loads), Evidence.MANIFEST
        elif self.recipe:
            names, evidence = [*map(base_name, self.recipe.roots), entry.name], Evidence.RECIPE
        elif self.options.entry or self.bundle.entry:
            return {entry: Evidence.USER}
        else:
            return {entry: Evidence.ASSUMPTION} | dict.fromkeys(self._other_jni_libraries(), Evidence.EXPORTS)
        folder = self.bundle.folder if self.bundle.whole_package else entry.path.parent
        return {library: evidence for name in names if (library := self.files.at(folder / name))}

    def _other_jni_libraries(self) -> list[Library]:
        """Each is there for some class. Of several builds of one library, the first stands for all."""
        usable = (each for each in self.files.libraries() if fits(each, self.platform))
        others = [each for each in usable if jni_exports(each).is_jni and not self.options.ignores(each.path)]
        return [group[0] for group in alternatives([self.entry, *others])[1:]]

    def _is_on_host(self, name: str) -> bool:
        if self.bundle.manifest:
            return name.lower() in map(str.lower, self.bundle.manifest.host_requirements)
        if self.recipe is None:
            return False
        supplier = self.recipe.component(name).supplied_by
        return supplier == "driver" or (supplier == "cuda" and bool(self.recipe.cuda) and not self.files.named(name))

    def link(self, loads: Sequence[Library]) -> Graph:
        usable = [library for library in loads if fits(library, self.platform)]
        position = usable.index(self.entry) if self.entry in usable else len(usable)  # a program is not loaded
        return link(
            self.platform,
            self.files,
            self.entry,
            before=usable[:position],
            after=usable[position + 1 :],
            runtime=self.runtime,
            plugins=[each for each in self.plugins if fits(each, self.platform)],
            programs=[each for each in self.programs if fits(each, self.platform)],
            on_host=self._is_on_host,
            distribution=self.deployment.distribution,
        )

    def _smoke(self) -> Smoke:
        smoke = self.options.smoke
        if smoke == Smoke() and self.manifest and self.manifest.probe:
            smoke = smoke_of_probe(self.manifest.probe)
        elif smoke == Smoke() and self.recipe:
            smoke = smoke_of(self.recipe.product)
        if self.client and any(matches(library.name, [self.client.jni_in_cache]) for library in self.loads):
            return Smoke((*smoke.classpath, *self.client.jni_classpath), smoke.main_class)
        return smoke

    def _unusable_plugins_and_programs(self) -> Iterator[Finding]:
        for library in (*self.plugins, *self.programs):
            if not fits(library, self.platform):
                cause = f"is built for {library.built_for}" if library.format else library.defects[0].reason
                yield Finding(Code.MALFORMED_BINARY, library.name, cause, "Bundle it again.")

    def _notes(self) -> Iterator[str]:
        if manifest := self.bundle.manifest:
            if self.programs:
                yield "Its programs are checked statically. Only a smoke test runs them."
            if len(manifest.system_loads) > 1 and not manifest.is_whole_package:
                yield (
                    f"One System.load is not enough. Load these by path, in order: {', '.join(manifest.system_loads)}. "
                    "The manifest's `loads` records them, and the generated loader makes them."
                )
            yield from manifest.notes
        if self.client and self.bundle.in_cache:
            yield f"Checked as {self.client.title} loads it."
        if self.options.min_os and self.platform.os not in self.options.min_os:
            yield "--min-os names a version of another OS, so it was not applied here."

    def subject(self) -> BundleSubject:
        graph = self.link(list(self.loads))
        reached = {
            *graph.libraries,
            *self.loads,
            *self.bridges,
            *self._helper(),
            *(edge.target for edge in graph.edges),
        }
        manifest = self.bundle.manifest
        made_by_us: Provenance = "new bundle" if self.options.just_bundled else "earlier bundle"
        others = [] if self.bundle.entry else self.files.libraries()
        return BundleSubject(
            bundle=self.bundle,
            loads=self.loads,
            entries=[self.entry],
            unused=[each for each in others if each not in reached and not self.options.ignores(each.path)],
            graph=graph,
            minimum_versions=oldest_os(self.platform, graph),
            min_os=self.options.min_os.get(self.platform.os) or (manifest.min_os if manifest else None),
            link=self.link,
            provenance=made_by_us if self.manifest else "loose files",
            client=self.client,
            smoke=self._smoke(),
            plugins=self._plugins_for_a_jvm(),
            findings=[*self.bundle.findings, *self._unusable_plugins_and_programs()],
            notes=list(self._notes()),
        )


def subject_of_bundle(bundle: Bundle, deployment: Deployment, options: Options) -> BundleSubject:
    entry = find_entry(bundle, options, deployment.platform)
    if entry and fits(entry, deployment.platform):
        return _Planner(bundle, entry, deployment, options).subject()
    findings = list(bundle.findings)
    names = entry_names(bundle, options, deployment.platform if bundle.platform or options.platform else None)
    if entry is None and names:
        fix = "Check --entry and --client: each client asks for its own name. In a cache, run `packager fetch`."
        findings.append(Finding(Code.MISSING_FILE, " or ".join(names), "is the library to load, and is not there", fix))
    elif entry is None and not findings:
        raise PackagerError("holds no native library", "Name a bundle, a jar or a library.", file=bundle.label)
    nothing, entries = Graph({}, (), (), deployment.distribution), [entry] if entry else []
    loads = dict.fromkeys(entries, Evidence.ASSUMPTION)
    return BundleSubject(
        bundle=bundle, loads=loads, entries=entries, graph=nothing, link=lambda _: nothing, findings=findings
    )
