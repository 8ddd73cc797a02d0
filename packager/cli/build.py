"""`packager build`."""

from dataclasses import dataclass

from packager.cli.help import BUNDLING_EXIT_CODES, Help
from packager.cli.printing import JsonOption
from packager.commands import build
from packager.reports.json import json_text
from packager.reports.text import summary

HELP = Help(
    "Builds a CMake project, and then does what `bundle` does. For this machine's platform alone it uses this "
    "machine's compiler. Otherwise it downloads a cross compiler.",
    examples=(
        "packager build --source . --recipe packager.toml --all --jar",
        "packager build --source checkout --platform linux-cpu --version 3.3.1",
    ),
    headings={
        "What to build": ("source", "recipe", "all_platforms", "platform", "define", "product", "version", "locked"),
        "Where to build": ("build_dir", "docker", "dry_run"),
        "What to write": ("jar", "jar_group", "api", "out", "revision", "compression", "sdk"),
        "The check": ("static", "load_test", "client", "timeout", "verbose"),
        "CUDA": ("with_cuda", "cuda_from"),
    },
    exit_codes=BUNDLING_EXIT_CODES,
)


@dataclass(frozen=True)
class Arguments(build.BuildRequest, JsonOption):
    pass


def main(arguments: Arguments) -> int:
    result = build.run(arguments)
    if isinstance(result, str):
        print(result, end="")
        return 0
    print(json_text(result) if arguments.json else summary(result))
    return 0 if result.ok else 1
