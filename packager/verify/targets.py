"""Checks every input on every deployment. This is where the kinds of input are told apart."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import assert_never

from msgspec import Struct

from packager.errors import MissingError, NoSpaceError, PackagerError, TransientError
from packager.files import cache
from packager.findings import Finding
from packager.images.class_path import in_the_systems_folders
from packager.images.roots import Root
from packager.inputs.bundle import Bundle
from packager.inputs.deployments import as_asked
from packager.inputs.kinds import Bundles, ErrorLog, Image, Input, Unreadable
from packager.inputs.read import label_of, read_inputs
from packager.jvm.application import Application
from packager.recipes.recipe import Smoke
from packager.rules import Code
from packager.systems.deployment import Deployment, clean
from packager.systems.kinds import Os
from packager.systems.platforms import Platform, host_platform
from packager.verify.checks.own_jars import collisions
from packager.verify.options import Options, matches_end
from packager.verify.planning import plan_for, plan_for_bundle
from packager.verify.planning.entry import deployment_taking, own_platform
from packager.verify.results import Suggestion, TargetResult, unreadable_result
from packager.verify.run_plan import run_plan


def check_bundle(bundle: Bundle, options: Options, deployments: Sequence[Deployment] = ()) -> list[TargetResult]:
    """Checks one bundle, by default on a clean system of its own platform."""
    deployments = deployments or [as_asked(clean(own_platform(bundle, options) or host_platform()), options)]
    with cache.scratch() as scratch:
        plans = (plan_for_bundle(bundle, each, options, scratch) for each in deployments)
        return [result for plan in plans for result in run_plan(plan)]


def _with_libraries_of(deployment: Deployment, application: Application) -> Application:
    """A JNI library that is installed in a root is the application's, however that root was named."""
    root = deployment.distribution
    if not isinstance(root, Root) or application.find_library:
        return application
    find_library = partial(in_the_systems_folders, root)
    has_some = any(map(find_library, application.class_path.names_for_load_library()))
    return replace(application, find_library=find_library) if has_some else application


@dataclass
class _BundleGroup:
    """The bundles of one target, or those of all the jars of one product, which cover the systems together."""

    platforms: dict[str, set[str]] = field(default_factory=dict)  # by the target's label
    covered: set[Deployment] = field(default_factory=set)


class Checked(Struct):
    """All that checking the targets has found out."""

    results: list[TargetResult] = []
    nothing_to_load: list[str] = []  # the targets that were read, and needed no result of their own
    suggestions: list[Suggestion] = []
    used_patterns: set[str] = set()  # those of --ignore that match some file
    referenced: list[str] = []  # the paths that the jars' manifests lead to


class Checker:
    def __init__(self, options: Options, deployments: Sequence[Deployment], scratch: Path) -> None:
        self._options, self._deployments, self._scratch = options, deployments, scratch
        self._named = [deployment for deployment in deployments if deployment.is_named]
        self._groups = defaultdict[str, _BundleGroup](_BundleGroup)
        self._failures: dict[str, PackagerError] = {}
        self._checked = Checked()
        self.images: list[Deployment] = []

    def _watched(self, root: Root) -> Root:
        from packager.sandbox.watch import watched

        return watched(root, self._options.timeout)

    def _with_helpers(self, application: Application) -> Application:
        return replace(application, helpers=self._options.smoke.classpath)

    def _note_patterns_that_match(self, paths: Iterable[Path | str]) -> None:
        for path in paths if self._options.ignore else ():
            self._checked.used_patterns.update(each for each in self._options.ignore if matches_end(path, [each]))

    def _check_bundle(self, bundle: Bundle, options: Options) -> tuple[list[TargetResult], list[Deployment]]:
        """Also returns the named systems that the bundle is for."""
        self._note_patterns_that_match(bundle.paths if options.ignore else ())
        taking = {each: taken for each in self._named if (taken := deployment_taking(bundle, options, each))}
        if taking or not self._named:
            return check_bundle(bundle, options, list(dict.fromkeys(taking.values()))), list(taking)
        if bundle.platform is None:
            return [], []
        return [each.with_notes("No --system is for this platform.") for each in check_bundle(bundle, options)], []

    def _check_bundles(self, target: Bundles) -> list[TargetResult]:
        options, results, is_empty = self._options, list[TargetResult](), not target.jars
        for bundle in target.bundles:
            own, covered = self._check_bundle(bundle, options)
            group = self._groups[(bundle.product_name if target.jars else None) or target.label]
            group.covered.update(covered)
            platform = bundle.platform or own_platform(bundle, options) or host_platform()
            group.platforms.setdefault(target.label, set()).add(platform.os_and_arch)
            results, is_empty = results + own, False
        if is_empty:
            wanted = " ".join(map(str, filter(None, (options.product, options.platform, options.version, "bundle"))))
            raise MissingError(f"holds no {wanted}", "Check the target and the options.", file=target.label)
        return results

    def _check_log(self, log: ErrorLog) -> list[TargetResult]:
        options = replace(self._options, static=True)  # the user has not chosen to run a library that a log names
        of_libraries = (result for bundle in log.libraries for result in self._check_bundle(bundle, options)[0])
        return [TargetResult(platform="unknown", target=log.label).with_findings(log.findings), *of_libraries]

    def _check_image(self, image: Image) -> list[TargetResult]:
        """Checks its application on its own system, and on those that were named."""
        own = as_asked(Deployment(Platform(Os.LINUX, image.root.arch, libc=image.root.libc), image.root), self._options)
        self.images.append(own)
        options, results = replace(self._options, smoke=Smoke()), []  # --smoke is for the application
        for bundle in image.cached_bundles:  # a cache may also hold bundles for other platforms
            if taken := deployment_taking(bundle, options, own):
                results += check_bundle(bundle, options, [taken])
        others = [each for each in self._named if each.distribution.name != image.label]
        return results + self._check_application(self._with_helpers(image.application), [own, *others], [])

    def _collisions(self, application: Application) -> Iterator[TargetResult]:
        wanted = {each.platform.os_and_arch for each in (*self._deployments, *self.images)}
        for jar, platform, finding in collisions(application.class_path):
            if self._options.all_platforms or platform.os_and_arch in wanted:
                yield TargetResult(platform=str(platform), target=jar.origin, origin=jar.origin).with_findings(
                    [finding]
                )

    def _check_application(
        self, application: Application, deployments: Sequence[Deployment], earlier: Sequence[TargetResult]
    ) -> list[TargetResult]:
        """Each system gets a result, if only one which says that there is nothing to load."""
        class_path, label = application.class_path, application.label
        self._failures |= class_path.unreadable
        self._checked.referenced += map(str, class_path.referenced)
        self._note_patterns_that_match(class_path.native_paths())
        runs = None
        if self._options.run and "PACKAGER_WATCH" not in os.environ:  # that command may start this check again
            from packager.verify.policy.runs import Runs

            runs = Runs(self._options.run, application)
        plans = (plan_for(_with_libraries_of(on, application), on, self._options) for on in deployments)
        results = [each for plan in plans for each in run_plan(plan, runs)]
        results += self._collisions(application)
        if class_path.unreadable and not results:
            return []  # what cannot be read may be all that has native code
        answered = {(each.system, each.platform) for each in (*earlier, *results)}
        has_some = any(jar.native_files for jar in class_path.checked_jars)
        uses_some = any(
            each[0].methods or each[0].loads for jar in class_path.checked_jars for each in jar.classes.values()
        )
        note = "It has native code for other platforms only." if has_some else "It holds no native code."
        note = "It ships no library, and needs none that is missing." if uses_some and not has_some else note
        asked = [each for each in deployments if each.is_named] or ([] if answered else deployments[:1])
        for system, platform in ((each.distribution.name, str(each.platform)) for each in asked):
            if (system, platform) not in answered:
                results.append(
                    TargetResult(platform=platform, system=system, target=label, origin=label, notes=(note,))
                )
        return results

    def _check_class_path(self, application: Application, labels: Sequence[str]) -> list[TargetResult]:
        """Returns the results in the order in which the user named the targets."""
        if not any(entry.is_checked for entry in application.entries):
            return list(self._collisions(application)) if len(application.entries) > 1 else []
        results = self._check_application(
            application, self._deployments, [*self._checked.results, *self._uncovered_systems()]
        )
        targets = {jar.origin: jar.entry.target for jar in application.class_path.checked_jars}

        def target_of(result: TargetResult) -> str:
            return targets.get(result.origin or "", "")

        with_results = {*map(target_of, results), *self._failures}
        with_results.update(label for group in self._groups.values() for label in group.platforms)
        on_class_path = {entry.target for entry in application.entries}
        self._checked.nothing_to_load = [each for each in labels if each in on_class_path and each not in with_results]
        position = {label: index for index, label in enumerate(labels)}
        return sorted(results, key=lambda each: position.get(target_of(each), len(position)))

    def _uncovered_systems(self) -> Iterator[TargetResult]:
        for group in () if self._options.all_platforms else self._groups.values():
            uncovered = [each for each in self._named if each not in group.covered]
            for (label, has), (platform, system, *_) in product(group.platforms.items(), uncovered):
                message = f"has native code for {', '.join(sorted(has))}, and none for {platform.os_and_arch}"
                fix = f"Build and bundle it for {platform}, or deploy on a system that it is for."
                result = TargetResult(platform=str(platform), system=system.name, target=label)
                yield result.with_findings([Finding(Code.UNSUPPORTED_PLATFORM, label, message, fix)])

    def _check(self, found: Input, labels: Sequence[str]) -> list[TargetResult]:
        match found:
            case Application():
                return self._check_class_path(self._with_helpers(found), labels)
            case Bundles():
                return self._check_bundles(found)
            case Image():
                return self._check_image(found)
            case ErrorLog():
                return self._check_log(found)
            case Unreadable():
                raise found.error
            case _:
                assert_never(found)

    def check(self, targets: Sequence[str]) -> Checked:
        """A target that cannot be read is one failed result among the others. If there are no others, this raises."""
        platforms = [] if self._options.all_platforms else [deployment.platform for deployment in self._deployments]
        labels, results = list(dict.fromkeys(map(label_of, targets))), self._checked.results
        for found in read_inputs(
            targets, self._options, self._scratch, platforms, None if self._options.static else self._watched
        ):
            try:
                results += self._check(found, labels)
            except (TransientError, NoSpaceError):
                raise  # that says nothing about the target
            except PackagerError as error:
                self._failures[found.label] = error
        results += self._uncovered_systems()
        if len(self._failures) == 1 and not results:
            raise next(iter(self._failures.values()))
        results += (unreadable_result(label, error) for label, error in self._failures.items())
        return self._checked
