"""Lets a load test install and load a bundle with the very loader that users get."""

import shutil
from pathlib import Path

from packager.files import disk
from packager.formats import jar, manifest
from packager.formats.compiled_loader import loader_classes, loader_package
from packager.formats.root_slots import NOWHERE
from packager.verify.planning.plan import BundleSubject, Evidence

GROUP_OF_NO_JAR = "dev.packager.test"
SOURCE = "META-INF/packager/files"


def is_loaded_by_our_loader(subject: BundleSubject) -> bool:
    """A client's flat bundle is not: DJL calls `System.load` itself, and so does its load test."""
    bundle = subject.bundle.manifest
    if bundle is None or any(evidence != Evidence.MANIFEST for evidence in subject.loads.values()):
        return False
    has_own_smoke_test = subject.smoke.main_class and not bundle.probe
    return bool(bundle.is_whole_package or bundle.helper_path or has_own_smoke_test)


def _group_of(subject: BundleSubject) -> str:
    return subject.bundle.group or subject.smoke.loader_group or GROUP_OF_NO_JAR


def loader_class_for(subject: BundleSubject) -> str:
    assert subject.bundle.manifest
    if subject.bundle.own_loader:
        return subject.bundle.own_loader[0]
    return f"{loader_package(_group_of(subject), subject.bundle.manifest)}.NativeLoader"


def class_path_entry(subject: BundleSubject, folder: Path) -> Path:
    """Returns the bundle's jar, if that has a loader. Otherwise it writes what such a jar would hold into `folder`."""
    if subject.bundle.own_loader:
        return subject.bundle.own_loader[1]
    bundle, group = subject.bundle.manifest, _group_of(subject)
    assert bundle
    for name, data in (*loader_classes(group, bundle), *jar.listing_files(bundle, group, SOURCE).items()):
        disk.write_file(folder / name, data)
    disk.write_file(folder / SOURCE / manifest.NAME, bundle.encode())
    for file in bundle.files:
        source, target = subject.bundle.folder / file.name, folder / SOURCE / file.name
        target.parent.mkdir(parents=True, exist_ok=True)
        if subject.bundle.is_our_copy and not file.root_slots:
            disk.link_or_copy(source, target)
        else:  # through a hard link, the code could change the user's file
            shutil.copyfile(source, target)
            file.slots.fill(target, NOWHERE.decode())
    return folder
