"""`packager workflow`."""

from dataclasses import dataclass
from typing import Annotated

from packager.cli.help import Help
from packager.cli.printing import print_or_write
from packager.commands import workflow
from packager.commands.requests import Option
from packager.files import disk

HELP = Help(
    "Generates a GitHub Actions workflow that bundles a release, checks it on each real OS, and publishes it.",
    examples=("packager workflow --recipe packager.toml --jar --out .github/workflows/release.yml",),
    headings={
        "What to release": ("recipe", "product", "platforms", "version", "build", "with_cuda"),
        "Where to publish": ("jar", "maven", "dest", "oidc"),
    },
)


@dataclass(frozen=True, kw_only=True)
class Arguments(workflow.WorkflowRequest):
    out: Annotated[str | None, Option("the file to write (default: print the workflow)", "FILE")] = None


def main(arguments: Arguments) -> int:
    print_or_write(workflow.run(arguments), disk.user_path(arguments.out) if arguments.out else None, "workflow")
    return 0
