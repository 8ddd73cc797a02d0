"""Findings of a bundle with the client, or the JNI library, that will use it."""

from collections.abc import Iterator
from dataclasses import replace

from packager.binary import read_library
from packager.djl.loading import absent_jni_libraries, client_loads, mismatches
from packager.findings import Finding, WarningReason
from packager.linker import fits
from packager.systems.operating_systems import operating_system
from packager.verify.checks import links
from packager.verify.planning.for_bundles import listing_beside
from packager.verify.planning.plan import BundleSubject, LoadPlan


def pairing(plan: LoadPlan, subject: BundleSubject) -> Iterator[Finding]:
    if subject.client:
        names = (path.name for path in subject.bundle.paths)
        yield from mismatches(subject.client, subject.bundle.version, plan.platform, names)


def absent_jni_library(plan: LoadPlan, subject: BundleSubject) -> Iterator[Finding]:
    bundle = subject.bundle
    if not (bundle.in_cache and bundle.product and bundle.version and subject.graph.libraries):
        return
    if client := subject.client or bundle.product.usual_client(bundle.version):
        for finding in absent_jni_libraries(client, bundle.version, plan.platform, bundle.folder):
            yield finding.as_warning(WarningReason.PARTIAL, when=not plan.start.is_read_only)


def other_listing_order(plan: LoadPlan, subject: BundleSubject) -> Iterator[Finding]:
    """A client may load files in the order of the folder's listing, which only Windows keeps sorted."""
    if not subject.client or operating_system(plan.platform.os).sorts_folders:
        return
    entry, by_name = subject.entries[0], {library.name: library for library in subject.loads}
    listing = listing_beside(entry, subject.bundle)[::-1]
    names = client_loads(subject.client, plan.platform, entry.name, listing)
    loads = [by_name[name] for name in names if name in by_name]
    if loads != list(subject.loads) and not subject.graph.failures():
        graph = subject.link(loads)
        yield from links.broken_edges(graph.failures(), graph, plan.platform, subject.provenance)


def consumers(plan: LoadPlan, subject: BundleSubject) -> Iterator[Finding]:
    """Checks each JNI library of --consumer as if it were copied beside the entry and loaded after it."""
    for path in plan.options.consumers if subject.graph.libraries else ():
        consumer = replace(read_library(path, plan.platform.arch), path=subject.entries[0].path.with_name(path.name))
        if not fits(consumer, plan.platform):
            yield links.unusable(consumer, plan.platform, ())
            continue
        graph = subject.link([*subject.loads, consumer])
        edges = [edge for edge in graph.edges if edge.source not in subject.graph.libraries]
        yield from links.broken_edges(edges, graph, plan.platform)
        unbound = tuple(each for each in graph.unbound if each.library not in subject.graph.libraries)
        yield from links.missing_symbols(replace(graph, unbound=unbound))
