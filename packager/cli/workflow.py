"""`packager workflow`."""

from dataclasses import dataclass
from typing import Annotated

from packager.cli.printing import print_or_write
from packager.commands import workflow
from packager.commands.requests import Option
from packager.files import disk


@dataclass(frozen=True, kw_only=True)
class Arguments(workflow.WorkflowRequest):
    out: Annotated[str | None, Option("default: print the workflow", "FILE")] = None


def main(arguments: Arguments) -> int:
    print_or_write(workflow.run(arguments), disk.user_path(arguments.out) if arguments.out else None, "workflow")
    return 0
