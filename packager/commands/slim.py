"""`slim`: leaves out the native files that none of the named systems can use."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from packager.commands.requests import Config, Option, PathText, Several, as_function, one_or_many
from packager.errors import UsageError
from packager.files import cache, disk
from packager.repair.setting import setting_for
from packager.repair.slim import Slimmed, slim_target
from packager.verify.configuration import read_configuration


@dataclass(frozen=True)
class SlimRequest:
    target: Annotated[
        PathText | None, Option("a jar, a Spring Boot jar, a war or a folder of jars", "TARGET", is_positional=True)
    ] = None
    _: KW_ONLY
    system: Annotated[Several, Option("where it will run, as for verify-load; may be repeated")] = None
    out: Annotated[PathText | None, Option("the jar, war or folder to write", "PATH")] = None
    dry_run: Annotated[bool, Option("say what each jar would save, and write nothing")] = False
    config: Config = None


@cache.command()
def run(request: SlimRequest) -> Slimmed:
    """Writes the smaller copy to `out`, and returns what each jar has saved."""
    if request.out is None and not request.dry_run:
        raise UsageError("Name the result with --out, or use --dry-run.")
    configuration, out = (
        read_configuration(request.config),
        disk.user_path(request.out).absolute() if request.out else None,
    )
    targets, systems = one_or_many(request.target), one_or_many(request.system)
    with cache.scratch() as scratch:
        setting = setting_for(targets, systems, configuration, configuration.options([], [], []), scratch)
        return slim_target(setting, out, dry_run=request.dry_run)


slim = as_function(SlimRequest, run)
