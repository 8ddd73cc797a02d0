"""`packager publish`."""

from packager.cli.help import Help
from packager.commands import publish

HELP = Help(
    "Uploads the bundles that `bundle` wrote, or with --maven their jars. It never replaces what is published. "
    "After an interruption, run it again.",
    examples=(
        "packager publish s3://my-bucket/engines",
        "packager publish https://repo.example.org/maven --maven --sign",
    ),
    headings={
        "What and where": ("destination", "dist", "product", "dry_run"),
        "Jars": ("maven", "sign", "server"),
        "DJL": ("client", "jni"),
    },
    exit_codes={
        0: "all is published",
        1: "a check or an upload failed, or that version has other bytes there",
        2: "the command line is wrong",
    },
)


Arguments = publish.PublishRequest


def main(arguments: Arguments) -> int:
    print(*publish.run(arguments), sep="\n")
    return 0
