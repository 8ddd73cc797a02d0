"""The one path from what the user named to its verdicts."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packager.config.platforms import Platform, host_platform
from packager.config.recipe import Smoke
from packager.errors import MissingError, PackagerError
from packager.kinds import Os
from packager.rules import Code
from packager.support import cache
from packager.support.text import some
from packager.verify import readers
from packager.verify.java_command import JavaCommand
from packager.verify.model.application import Application
from packager.verify.model.bundle import Bundle
from packager.verify.model.jar import ClassPathEntry
from packager.verify.options import Options
from packager.verify.planning import plan_for
from packager.verify.planning.entry import deployment_taking, own_platform
from packager.verify.policy import with_problems
from packager.verify.problems import Problem, unreadable
from packager.verify.readers.reading import Reading
from packager.verify.results import Verdict
from packager.verify.systems.deployments import Deployment, as_asked, clean
from packager.verify.systems.roots import Root
from packager.verify.verdicts import verdicts_on


def judge_bundle(bundle: Bundle, options: Options, deployments: Sequence[Deployment] = ()) -> list[Verdict]:
    """By default, on a clean system of its own platform."""
    deployments = deployments or [as_asked(clean(own_platform(bundle, options) or host_platform()), options)]
    with cache.scratch() as scratch:
        application = Application(bundle.label, scratch, bundles=(bundle,), helpers=options.smoke.classpath)
        return [verdict for each in deployments for verdict in verdicts_on(plan_for(application, each, options))]


def unreadable_verdict(label: str, error: PackagerError) -> Verdict:
    return with_problems(Verdict(platform="unknown", target=label), [unreadable(label, error)])


@dataclass(eq=False)
class _Target:
    label: str
    verdicts: list[Verdict] = field(default_factory=list)
    reading: Reading = field(default_factory=Reading)
    image: Deployment | None = None  # set if it is one
    platforms: list[str] = field(default_factory=list)  # of its bundles
    served: set[Deployment] = field(default_factory=set)  # the named systems that one of its bundles is for
    product: str | None = None  # set for one of a product's jars, which serve the systems together

    @property
    def class_path(self) -> Sequence[ClassPathEntry]:
        return self.reading.class_path


class Judge:
    """Of one call."""

    def __init__(self, options: Options, deployments: Sequence[Deployment], scratch: Path) -> None:
        self._options, self._deployments, self._scratch = options, deployments, scratch
        self._named = [deployment for deployment in deployments if deployment.is_named]
        self._targets: list[_Target] = []
        self._failures: dict[str, PackagerError] = {}
        self.nothing_to_load: list[str] = []
        self.referenced: list[Path] = []

    def _of_bundle(self, target: _Target, bundle: Bundle, options: Options) -> list[Verdict]:
        taking = {each: taken for each in self._named if (taken := deployment_taking(bundle, options, each))}
        target.served.update(taking)
        target.product = bundle.product_name if target.class_path else None
        if taking or not self._named:
            return judge_bundle(bundle, options, list(dict.fromkeys(taking.values())))
        if bundle.platform is None:
            target.platforms.append((own_platform(bundle, options) or host_platform()).os_and_arch)
            return []
        return [each.with_notes("No --system is for this platform.") for each in judge_bundle(bundle, options)]

    def _of_image(self, target: _Target, root: Root) -> _Target:
        """A cache in it may hold bundles for other platforms, which nothing loads there."""
        platform = Platform(Os.LINUX, root.arch, libc=root.libc)
        target.image = as_asked(Deployment(platform, root), self._options)
        options = replace(self._options, smoke=Smoke())  # --smoke is for the application
        for bundle in target.reading.bundles:
            if taken := deployment_taking(bundle, options, target.image):
                target.verdicts += judge_bundle(bundle, options, [taken])
        return target

    def _of_reading(self, label: str, reading: Reading) -> _Target:
        target, options = _Target(label, reading=reading), self._options
        if reading.image:
            return self._of_image(target, reading.image)
        if reading.explained:
            target.verdicts.append(with_problems(Verdict(platform="unknown", target=label), reading.explained))
            options = replace(options, static=True)  # the user has not chosen to run a library that a log names
        for bundle in reading.bundles:
            verdicts = self._of_bundle(target, bundle, options)
            target.verdicts += verdicts
            target.platforms += [bundle.platform.os_and_arch] if bundle.platform else [v.platform for v in verdicts]
        if reading.explained:
            target.served.update(self._named)
        return target

    def _read(self, text: str) -> None:
        options, label = self._options, readers.label_of(text)
        platforms = [] if options.all_platforms else [deployment.platform for deployment in self._deployments]
        try:
            target = self._of_reading(label, readers.read(text, options, self._scratch, platforms))
            if not (target.verdicts or target.platforms or target.class_path or target.image):
                wanted = (options.product, options.platform and str(options.platform), options.version, "bundle")
                raise MissingError(
                    f"holds no {' '.join(filter(None, wanted))}", "Check the target and the options.", file=label
                )
        except PackagerError as error:
            self._failures[label] = error
        else:
            self._targets.append(target)

    def _of_unserved_systems(self, target: _Target, served: set[Deployment]) -> Iterator[Verdict]:
        for deployment in self._named if target.platforms and not self._options.all_platforms else ():
            if deployment not in served:
                platform, has = deployment.platform, ", ".join(sorted(set(target.platforms)))
                message = f"has native code for {has}, and none for {platform.os_and_arch}"
                fix = f"Build and bundle it for {platform}, or deploy on a system that it is for."
                verdict = Verdict(platform=str(platform), system=deployment.distribution.name, target=target.label)
                yield with_problems(verdict, [Problem(Code.UNSUPPORTED_PLATFORM, target.label, message, fix)])

    def _of_bundles(self) -> Iterator[Verdict]:
        served = defaultdict[object, set[Deployment]](set)
        for target in self._targets:
            served[target.product or target] |= target.served
        for target in self._targets:
            yield from target.verdicts
            yield from self._of_unserved_systems(target, served[target.product or target])

    def _application(self, targets: Sequence[_Target]) -> Application:
        """Separate targets have no order, so that of their names stands in for one."""
        targets = sorted(targets, key=lambda target: target.label)
        entries = tuple(entry for target in targets for entry in target.class_path)
        command = next(filter(None, (target.reading.command for target in targets)), JavaCommand())
        image = targets[0].reading.image
        return Application(
            image.title if image else some([entry.label for entry in entries if entry.is_judged]),
            Path(tempfile.mkdtemp(dir=self._scratch)),
            entries,
            helpers=self._options.smoke.classpath,
            has_other_libraries=any(target.platforms or target.verdicts for target in targets),
            main_class=command.main_class,
            settings=image.start.settings if image else command.properties,
            notes=tuple(note for target in targets for note in target.reading.notes),
            is_an_image=image is not None,
        )

    def _of_application(
        self, targets: Sequence[_Target], deployments: Sequence[Deployment], earlier: Sequence[Verdict] = ()
    ) -> list[Verdict]:
        """Each system gets a verdict, if only one which says that there is nothing to load."""
        application, verdicts = self._application(targets), []
        class_path, label = application.class_path, application.label
        self._failures |= class_path.unreadable
        self.referenced += class_path.referenced
        for jar in class_path.judged:  # a pattern for a jar with no native code has matched too
            self._options.ignores(jar.origin)
        for deployment in deployments:
            verdicts += verdicts_on(plan_for(application, deployment, self._options))
        if class_path.unreadable and not verdicts:
            return []  # what cannot be read may be all that has native code
        answered = {(each.system, each.platform) for each in (*earlier, *verdicts)}
        has_some = any(jar.native_files for jar in class_path.judged)
        note = "It has native code for other platforms only." if has_some else "It holds no native code."
        for where in [each for each in deployments if each.is_named] or ([] if answered else deployments[:1]):
            if (system := where.distribution.name, platform := str(where.platform)) not in answered:
                verdicts.append(Verdict(platform=platform, system=system, target=label, origin=label, notes=(note,)))
        return verdicts if application.is_an_image else self._in_order_of_targets(application, verdicts)

    def _in_order_of_targets(self, application: Application, verdicts: list[Verdict]) -> list[Verdict]:
        position = {target.label: index for index, target in enumerate(self._targets)}
        named_by = {jar.origin: jar.entry.target for jar in application.class_path.judged}
        with_verdicts = {named_by.get(verdict.origin or "") for verdict in verdicts}
        self.nothing_to_load = [
            target.label
            for target in self._targets
            if not (target.verdicts or target.image or target.label in with_verdicts)
        ]
        return sorted(verdicts, key=lambda each: position.get(named_by.get(each.origin or "", ""), len(position)))

    def systems_judged_on(self) -> list[Deployment]:
        images = [target.image for target in self._targets if target.image]
        return [*images, *self._named] if images else list(self._deployments)

    def verdicts(self, targets: Sequence[str]) -> list[Verdict]:
        """A target that cannot be read is one failed verdict among the others. If there are no others, it raises."""
        for text in dict.fromkeys(targets):
            self._read(text)
        verdicts = list(self._of_bundles())
        loose = [target for target in self._targets if not target.image]
        if any(entry.is_judged for target in loose for entry in target.class_path):
            verdicts += self._of_application(loose, self._deployments, verdicts)
        for target in self._targets:
            if target.image:  # each is an application by itself, on its own system and on those that were named
                others = [each for each in self._named if each.distribution.name != target.label]
                verdicts += self._of_application([target], [target.image, *others])
        if len(self._failures) == 1 and not verdicts:
            raise next(iter(self._failures.values()))
        return verdicts + [unreadable_verdict(label, error) for label, error in self._failures.items()]
