"""`packager bundle`."""

from dataclasses import dataclass

from packager.cli.help import BUNDLING_EXIT_CODES, Help
from packager.cli.printing import JsonOption
from packager.commands import bundle
from packager.reports.json import json_text
from packager.reports.text import summary

HELP = Help(
    "Collects a library with all that it needs, for each platform, and checks that it loads on a clean machine. "
    "The library is a built-in product, a package of conda-forge, or your own, which it can compile.",
    examples=(
        "packager bundle --package libarchive --api --jar-group com.acme",
        "packager bundle --recipe packager.toml --all --jar",
        "packager bundle --platform linux-cpu win-cpu --jar",
    ),
    headings={
        "What to bundle": (
            "packages",
            "recipe",
            "platforms",
            "all_platforms",
            "product",
            "version",
            "source",
            "locked",
        ),
        "What to write": ("jar", "jar_group", "api", "out", "revision", "compression", "sdk"),
        "The check": ("static", "load_test", "client", "timeout", "verbose"),
        "CUDA": ("with_cuda", "cuda_from"),
    },
    exit_codes=BUNDLING_EXIT_CODES,
)


@dataclass(frozen=True)
class Arguments(bundle.BundleRequest, JsonOption):
    pass


def main(arguments: Arguments) -> int:
    result = bundle.run(arguments)
    print(json_text(result) if arguments.json else summary(result))
    if result.product_file and not arguments.json:
        print(
            f"\nTo change what it takes, save this as packager.toml, and use --recipe:\n\n{result.product_file}", end=""
        )
    return 0 if result.ok else 1
