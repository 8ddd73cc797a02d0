"""`diff`: shows what changed between two releases."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated

from packager.commands.requests import Option, PathText, as_function
from packager.compare.differences import Comparison, compare
from packager.compare.releases import read_release
from packager.files import cache
from packager.inputs.kinds import InputOptions
from packager.systems.platforms import named_platform


@dataclass(frozen=True)
class DiffRequest:
    old: Annotated[
        PathText, Option("a bucket, URL, dist folder, release directory, bundle or jar", "OLD", is_positional=True)
    ]
    new: Annotated[
        PathText, Option("the release to compare with OLD, in any of those forms", "NEW", is_positional=True)
    ]
    _: KW_ONLY
    product: Annotated[str | None, Option("the product to pick, where there are several", "NAME")] = None
    platform: Annotated[str | None, Option("compare only this platform", "P")] = None
    old_version: Annotated[str | None, Option("OLD's version (default: the last one before NEW's)", "V")] = None
    new_version: Annotated[str | None, Option("NEW's version (default: the newest)", "V")] = None


@cache.command()
def run(request: DiffRequest) -> Comparison:
    """Compares two releases. None of their code runs."""
    wanted = InputOptions(
        platform=named_platform(request.platform) if request.platform else None, product=request.product
    )
    after = read_release(str(request.new), replace(wanted, version=request.new_version))
    before = read_release(str(request.old), replace(wanted, version=request.old_version), after.version)
    return compare(before, after, wanted.platform)


compare_releases = as_function(DiffRequest, run)
