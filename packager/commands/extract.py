"""`extract`: writes native libraries to a folder, for a container with a read-only root and a noexec /tmp."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated

from packager.commands.requests import Config, Ignore, Installed, Option, PathText, Several, as_function, one_or_many
from packager.files import cache, disk
from packager.repair.extract import USUAL_PLACE, Extracted, extract_libraries
from packager.repair.setting import setting_for
from packager.systems.conditions import Conditions
from packager.verify.configuration import read_configuration


@dataclass(frozen=True)
class ExtractRequest:
    targets: Annotated[Several, Option("the application, as for verify-load", "TARGET", is_positional=True)] = None
    _: KW_ONLY
    out: Annotated[PathText, Option("the folder to write", "DIR")]
    at: Annotated[str, Option(f"where that folder will lie in the image (default: {USUAL_PLACE})", "PATH")] = (
        USUAL_PLACE
    )
    system: Annotated[Several, Option("the one system where it will run, as for verify-load")] = None
    installed: Installed = None
    ignore: Ignore = None
    config: Config = None


@cache.command()
def run(request: ExtractRequest) -> Extracted:
    """Writes an application's libraries for one system into `out`, and returns the lines for a Dockerfile."""
    configuration = read_configuration(request.config)
    options = configuration.options(one_or_many(request.installed), one_or_many(request.ignore), [])
    options = replace(options, given_conditions=Conditions(hardened=True))
    with cache.scratch() as scratch:
        setting = setting_for(
            one_or_many(request.targets), one_or_many(request.system), configuration, options, scratch
        )
        return extract_libraries(setting, disk.user_path(request.out), request.at.rstrip("/"))


extract = as_function(ExtractRequest, run)
