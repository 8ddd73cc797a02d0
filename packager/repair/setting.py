"""What `slim` and `extract` start from: the targets, and the systems that they are for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packager.errors import UsageError
from packager.files import disk, output
from packager.images.roots import Root
from packager.inputs.deployments import deployments_for
from packager.jvm.application import Application
from packager.systems.deployment import Deployment
from packager.verify.configuration import Configuration
from packager.verify.options import Options
from packager.verify.planning import plan_for
from packager.verify.policy.acceptance import Acceptances
from packager.verify.results import TargetResult
from packager.verify.run_plan import run_plan


@dataclass(frozen=True)
class Setting:
    targets: list[str]
    deployments: list[Deployment]
    options: Options
    configuration: Configuration
    scratch: Path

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

    def results(self, application: Application, deployments: Sequence[Deployment] = ()) -> list[TargetResult]:
        """Checks statically, and applies what the configuration accepts."""
        plans = (plan_for(application, each, self.options) for each in deployments or self.deployments)
        accepted = Acceptances(self.configuration.table.accept)
        return [accepted.applied_to(result) for plan in plans for result in run_plan(plan)]


def setting_for(
    targets: list[str], systems: list[str], configuration: Configuration, options: Options, scratch: Path
) -> Setting:
    """What is not given comes from the table [verify]."""
    targets, entries = targets or list(configuration.table.targets), configuration.systems(systems)
    if not targets or not entries:
        lacking = "a system" if targets else "a target"
        raise UsageError(f"Name {lacking}", f"Give it as an argument, or under [verify] in {configuration.path}.")
    options = replace(options, static=True, verbose=False)
    return Setting(targets, deployments_for(entries, options, scratch), options, configuration, scratch)
