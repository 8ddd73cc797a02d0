"""`packager fetch`."""

from packager.cli.help import Help
from packager.commands import fetch

HELP = Help(
    "Downloads a published bundle into a cache folder, such as DJL's, or repairs the one that is there.",
    examples=("packager fetch https://cdn.example.org/engines --version 3.3.1 --client djl-0.27",),
    headings={
        "What to fetch": ("url", "version", "platform", "product", "identity"),
        "Where to put it": ("cache_dir", "at"),
        "DJL": ("client", "jni"),
    },
)


Arguments = fetch.FetchRequest


def main(arguments: Arguments) -> int:
    print(fetch.run(arguments))
    return 0
