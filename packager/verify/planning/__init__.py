"""Works out what one JVM will load, for an application on a deployment."""

from collections.abc import Collection, Container
from dataclasses import replace
from pathlib import Path

from packager.inputs.bundle import Bundle
from packager.jvm.application import Application
from packager.jvm.jar import Jar
from packager.jvm.known_copies import KnownCopies
from packager.linker import Graph
from packager.systems.deployment import Deployment
from packager.verify.options import Options
from packager.verify.planning.for_bundles import subject_of_bundle
from packager.verify.planning.for_jars import subject_of_jar
from packager.verify.planning.plan import LoadPlan, WholeApplication, settings_of, start_of
from packager.verify.planning.selection import Selection


def plan_for_bundle(bundle: Bundle, deployment: Deployment, options: Options, scratch: Path) -> LoadPlan:
    classes = Application(bundle.label, scratch, helpers=options.smoke.classpath)
    no_jars = Selection([], deployment.platform, KnownCopies([], options.libraries))
    return LoadPlan(classes, deployment, options, no_jars, subject_of_bundle(bundle, deployment, options))


def plan_for(application: Application, deployment: Deployment, options: Options) -> LoadPlan:
    class_path, is_all_that_is_shipped = application.class_path, options.all_platforms and not deployment.is_named
    known = KnownCopies(class_path.jars, options.libraries)
    selection = Selection(class_path.jars, deployment.platform, known, musl_builds_only=is_all_that_is_shipped)
    others = {*class_path.absent, *(copy.jar for copy in known.with_classes)}
    jars = (
        jar for jar in class_path.checked_jars if jar.native_files or jar.classes or jar.packed_code or jar in others
    )
    selection.switch_off(settings_of(application, start_of(deployment)))
    subjects = [subject_of_jar(jar, class_path, selection, deployment, options) for jar in jars]
    nothing = Graph({}, (), (), deployment.distribution)
    whole = WholeApplication(graph=nothing, link=lambda _: nothing, smoke=options.smoke, notes=application.notes)
    return LoadPlan(application, deployment, options, selection, whole, subjects)


def plan_with_packages(plan: LoadPlan, packages: Collection[str], jars: Container[Jar]) -> LoadPlan:
    """Plans these jars again, for the same system with more packages installed."""
    deployment = plan.deployment._replace(distribution=plan.deployment.distribution.with_packages(packages))
    class_path = plan.application.class_path
    subjects = [
        subject_of_jar(each.jar, class_path, plan.selection, deployment, plan.options) if each.jar in jars else each
        for each in plan.jars
    ]
    return replace(plan, deployment=deployment, jars=subjects)
