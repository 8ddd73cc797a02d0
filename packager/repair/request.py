"""What both repairs start from: the targets as one application, and the systems that it is for."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packager.config.known_libraries import known_libraries
from packager.errors import UsageError
from packager.support import disk, output
from packager.support.options import one_or_many
from packager.verify import readers
from packager.verify.acceptance import Acceptances
from packager.verify.configuration import Configuration, read_configuration, require_known_package
from packager.verify.model.application import Application
from packager.verify.options import Options
from packager.verify.planning import plan_for
from packager.verify.results import Verdict
from packager.verify.systems.deployments import Deployment, deployments_for
from packager.verify.systems.roots import Root
from packager.verify.verdicts import verdicts_on

Several = str | Path | Iterable[str | Path] | None


@dataclass(frozen=True)
class Request:
    targets: list[str]
    deployments: list[Deployment]
    options: Options
    configuration: Configuration
    scratch: Path

    def application(self, targets: Sequence[str]) -> Application:
        """A repair must know all of it, so what cannot be read is an error."""
        readings = [readers.read(target, self.options, self.scratch) for target in sorted(targets)]
        entries = tuple(entry._replace(is_judged=True) for reading in readings for entry in reading.class_path)
        if not entries:
            raise UsageError("holds no jar", "Name a jar, a war or a folder of jars.", file=targets[0])
        settings: dict[str, str] = {}
        for reading in readings:
            command = reading.command.properties if reading.command else {}
            settings |= reading.image.start.settings if reading.image else command
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        application = Application(", ".join(map(readers.label_of, targets)), folder, entries, settings=settings)
        for error in application.class_path.unreadable.values():
            raise error
        return application

    def refuse_as_output(self, out: Path, application: Application) -> None:
        """The output must not hold a target or a jar of the application, nor be a file that the command reads."""
        targets = (disk.user_path(target.removeprefix("@")) for target in self.targets)
        output.refuse_overlap(out, [*targets, *(jar.entry.path for jar in application.class_path.jars)])
        systems = (
            disk.user_path(each.distribution.name or "")
            for each in self.deployments
            if isinstance(each.distribution, Root)
        )
        output.refuse_to_replace_inputs(out, [*self.configuration.files, *systems])

    def verdicts(self, application: Application, deployments: Sequence[Deployment] = ()) -> list[Verdict]:
        """Static ones, with what the configuration accepts."""
        plans = (plan_for(application, each, self.options) for each in deployments or self.deployments)
        accepted = Acceptances(self.configuration.table.accept)
        return [accepted.applied_to(verdict) for plan in plans for verdict in verdicts_on(plan)]


def request_for(
    targets: Several, system: Several, config: str | Path | None, installed: Several, ignore: Several, scratch: Path
) -> Request:
    """What is not given comes from the table [verify]."""
    configuration = read_configuration(config)
    table = configuration.table
    options = Options(
        static=True,
        verbose=False,
        libraries=known_libraries(map(disk.user_path, table.libraries)),
        installed=tuple(map(require_known_package, one_or_many(installed) or table.installed)),
        ignore=tuple(one_or_many(ignore)) or table.ignore,
    )
    named, systems = (
        one_or_many(targets) or list(table.targets),
        configuration.systems(one_or_many(system)),
    )
    if not named or not systems:
        lacking = "a system" if named else "a target"
        raise UsageError(f"Name {lacking}", f"Give it as an argument, or under [verify] in {configuration.path}.")
    return Request(named, deployments_for(systems, options, scratch), options, configuration, scratch)
