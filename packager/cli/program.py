"""Runs a command, and turns every failure into a message and an exit code."""

import gc
import io
import logging
import signal
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NoReturn

from packager.cli.arguments import parse, reports_named_in
from packager.errors import PackagerError, UsageError

INTERRUPTED = 130
BROKEN_PIPE = 141

log = logging.getLogger("packager")


def _as_own_error(error: PackagerError | OSError | UnicodeEncodeError) -> PackagerError:
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return PackagerError(f"{place}{error.strerror or error}", "Check the path, its permissions and the free space.")
    if isinstance(error, UnicodeEncodeError):
        cause = f"{error.object!a} cannot be a path in this locale"
        return PackagerError(cause, "Use a UTF-8 one, such as LC_ALL=C.UTF-8.")
    return error


def _fail(error: PackagerError, *, as_json: bool) -> int:
    from packager.support.text import printable

    log.error("error: %s", "\n".join(map(printable, str(error).split("\n"))))
    if as_json:
        from packager.reports.json import json_text
        from packager.verify.results import Result, unreadable_result

        is_about_a_target = error.file and not isinstance(error, UsageError)
        print(json_text(Result(False, (unreadable_result(error.file, error),) if is_about_a_target else ()), error))
    return error.exit_code


def _clear_reports(names: Sequence[str]) -> None:
    """A command line that is wrong must not leave an earlier pass behind either."""
    if names:
        from packager.files.disk import user_path
        from packager.reports.files import clear_earlier_reports

        clear_earlier_reports(map(user_path, names))


def _parse(arguments: Sequence[str]) -> tuple[ModuleType, dict[str, Any]]:
    try:
        return parse(arguments)
    except SystemExit as stop:
        _clear_reports(reports_named_in(arguments) if stop.code else ())
        raise


def run() -> NoReturn:
    """Runs the program. Its objects live until it exits, so searching them for cycles would be wasted time."""
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    command, options = _parse(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # cleans up as Ctrl-C does
    as_json = options.get("json", False)
    try:
        status: int = command.main(command.Arguments(**options))
        sys.stdout.flush()  # now, so that a full disk is explained too
        return status
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        return BROKEN_PIPE
    except (PackagerError, OSError, UnicodeEncodeError) as error:
        return _fail(_as_own_error(error), as_json=as_json)
    except KeyboardInterrupt:
        log.error("Interrupted. Run the same command again to finish.")
        return INTERRUPTED
    finally:
        signal.signal(signal.SIGTERM, before)
        log.removeHandler(handler)
