"""`packager verify-load`."""

import traceback
from dataclasses import dataclass
from pathlib import Path

from packager.cli.help import Help
from packager.cli.printing import JsonOption
from packager.commands import verify_load
from packager.errors import INCOMPLETE, NoSpaceError, PackagerError, TransientError, UnfinishedError
from packager.reports.json import json_text
from packager.reports.text import summary
from packager.verify.results import Result

HELP = Help(
    "Checks whether native code loads on the systems that you name. If it does not, it gives the cause and the fix.",
    examples=(
        "packager verify-load app.jar --system amazonlinux-2 --system alpine",
        "packager verify-load image.tar --kubernetes deployment.yaml",
        "packager verify-load stack-trace.txt",
    ),
    headings={
        "What to check, and where": (
            "targets",
            "system",
            "installed",
            "jdk",
            "platform",
            "all_platforms",
            "min_os",
            "cpu",
        ),
        "How far to go": ("static", "load_test", "run", "smoke", "classpath", "require", "timeout"),
        "The result": ("report", "json", "verbose", "suggest", "config", "accept_all", "ignore", "libraries"),
        "The deployment": (
            "kubernetes",
            "container",
            "hardened",
            "read_only",
            "user",
            "mount",
            "env",
            "jvm_option",
            "command",
        ),
        "Bundles": ("product", "version", "recipe", "client", "entry", "consumer"),
    },
    exit_codes={
        0: "it passed",
        1: "something will not load",
        2: "the command line or packager.toml is wrong",
        INCOMPLETE: "incomplete: no error was found, and something could not be decided",
    },
)


@dataclass(frozen=True)
class Arguments(verify_load.VerifyLoadRequest, JsonOption):
    pass


EXIT_CODES = {"passed": 0, "failed": 1, "incomplete": INCOMPLETE}
NO_ANSWER = "This does not mean that native code will not load."


def _checked(arguments: Arguments) -> Result:
    try:
        return verify_load.run(arguments)
    except (TransientError, NoSpaceError) as error:
        raise UnfinishedError(error.statement, f"{error.fix} {NO_ANSWER}") from None
    except OSError as error:
        cause = f"The check could not be finished: {error.filename or 'a file'}: {error.strerror or error}"
        raise UnfinishedError(cause, f"Check the path, its permissions and the free space. {NO_ANSWER}") from None
    except (PackagerError, UnicodeEncodeError):
        raise
    except Exception as error:  # noqa: BLE001 - its own text could hold a secret
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"packager has a bug: {type(error).__name__} in {Path(place.filename).name}, line {place.lineno}"
        raise UnfinishedError(cause, f"Please report it. {NO_ANSWER}") from None


def main(arguments: Arguments) -> int:
    result = _checked(arguments)
    print(json_text(result) if arguments.json else summary(result, verbose=arguments.verbose))
    return EXIT_CODES[result.outcome]
