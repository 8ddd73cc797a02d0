"""The commands: each calls the API and prints its result."""

import gc
import io
import json
import logging
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import packager
from packager.cli.arguments import parser, reports_named_in
from packager.errors import PackagerError, UsageError

if TYPE_CHECKING:
    from packager.verify.results import Result

Options = dict[str, Any]
INTERRUPTED = 130
BROKEN_PIPE = 141

log = logging.getLogger("packager")


def _json(value: object) -> str:
    import msgspec

    return json.dumps(msgspec.to_builtins(value), indent=2)


def _show(result: "Result", as_json: bool, *, verbose: bool = False) -> int:
    from packager.verify.reports.json import json_text
    from packager.verify.reports.text import summary

    print(json_text(result) if as_json else summary(result, verbose=verbose))
    return 0 if result.ok else 1


def _emit(text: str, path: Path | None, command: str) -> int:
    from packager.support.output import write_generated

    if path:
        write_generated(path, text, command)
    print(f"{path}\n" if path else text, end="")
    return 0


def _list_published(options: Options, as_json: bool) -> int:
    from packager.config.products import choose_recipes
    from packager.support.disk import user_path
    from packager.support.text import in_columns, size_text

    if recipe := options.pop("recipe", None):
        options["product"] = choose_recipes(options.get("product"), [user_path(recipe)], ())[0].product.name
    bundles = packager.list_published(**options)
    rows = [["product", "version", "platform", "size", "oldest OS", "identity"]]
    for each in bundles:
        floor = f"{each.oldest_os[0].name} {each.oldest_os[0].version}" if each.oldest_os else "-"
        size = "-" if each.size is None else size_text(each.size)
        rows.append([each.product, each.version, each.platform, size, floor, each.identity or "(no manifest)"])
    text = "\n".join(in_columns(rows)) if bundles else "No bundle is there."
    print(_json(bundles) if as_json else text)
    return 0


def _list(options: Options) -> int:
    from packager.config.products import product_ids

    as_json = options.pop("json", False)
    if "location" in options:
        return _list_published(options, as_json)
    platforms = packager.list_platforms(**options)
    width = max(map(len, platforms)) + 2
    rows = (f"{name:{width}}{', '.join(versions) or '(--from only)'}" for name, versions in platforms.items())
    print(json.dumps(platforms, indent=2) if as_json else "\n".join(rows))
    if not as_json and not options:
        default, *others = product_ids()
        log.info("These are %s's. For another product, add --product: %s.", default, ", ".join(others))
    return 0


def _bundle(options: Options) -> int:
    as_json = options.pop("json", False)
    return _show(packager.make_bundles(**options), as_json)


def _jar(options: Options) -> int:
    print("\n".join(map(str, packager.write_jars(**options))))
    return 0


def _pin(options: Options) -> int:
    lines = [f"{digest}  {name}" for name, digest in packager.pin_recipe(**options).items()]
    print("\n".join(lines) or "Every download has its hash already.")
    return 0


def _verify(options: Options) -> int:
    as_json = options.pop("json", False)
    return _show(packager.verify_load(**options), as_json, verbose=options.get("verbose", False))


def _slim(options: Options) -> int:
    as_json = options.pop("json", False)
    slimmed = packager.slim(**options)
    print(_json(slimmed) if as_json else slimmed)
    return 0


def _extract(options: Options) -> int:
    as_json = options.pop("json", False)
    extracted = packager.extract(**options)
    print(_json(extracted) if as_json else extracted)
    return 0 if extracted.ok else 1


def _diff(options: Options) -> int:
    from packager.compare.text import comparison_text

    as_json = options.pop("json", False)
    comparison = packager.compare_releases(**options)
    print(_json(comparison) if as_json else comparison_text(comparison))
    return 0 if comparison.ok else 1


def _publish(options: Options) -> int:
    print("\n".join(map(str, packager.publish_dist(**options))))
    return 0


def _fetch(options: Options) -> int:
    print(packager.fetch_bundle(**options))
    return 0


def _loader(options: Options) -> int:
    from packager.deliver.loader import CLASS_NAME
    from packager.support.disk import user_path

    root = options.pop("out", None)
    source = packager.generate_loader(**options)
    name = f"{options.get('class_name', CLASS_NAME)}.java"
    return _emit(source, Path(user_path(root), *options["package"].split("."), name) if root else None, "loader")


def _build(options: Options) -> int:
    as_json = options.pop("json", False)
    result = packager.build_paddle(**options)
    return _emit(result, None, "build") if isinstance(result, str) else _show(result, as_json)


def _workflow(options: Options) -> int:
    from packager.support.disk import user_path

    path = options.pop("out", None)
    return _emit(packager.generate_workflow(**options), user_path(path) if path else None, "workflow")


def _cache(options: Options) -> int:
    from packager.support import cache

    if options["action"] == "clear":
        cache.clear()
    print(cache.root())
    print("\n".join(f"  {part:10}{size / 1e6:9,.1f} MB" for part, size in cache.usage().items()))
    return 0


_HANDLERS: dict[str, Callable[[Options], int]] = {
    "list": _list,
    "bundle": _bundle,
    "verify-load": _verify,
    "slim": _slim,
    "extract": _extract,
    "diff": _diff,
    "jar": _jar,
    "pin": _pin,
    "publish": _publish,
    "fetch": _fetch,
    "loader": _loader,
    "build": _build,
    "workflow": _workflow,
    "cache": _cache,
}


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
        from packager.verify.judge import unreadable_verdict
        from packager.verify.reports.json import json_text
        from packager.verify.results import Result

        is_about_a_target = error.file and not isinstance(error, UsageError)
        print(json_text(Result(False, (unreadable_verdict(error.file, error),) if is_about_a_target else ()), error))
    return error.exit_code


def _parse(arguments: Sequence[str] | None) -> Options:
    try:
        return vars(parser().parse_args(arguments))
    except SystemExit as stop:
        if stop.code and (reports := reports_named_in(arguments)):
            from packager.support.disk import user_path
            from packager.verify.reports.files import clear_earlier_reports

            clear_earlier_reports(map(user_path, reports))
        raise


def run() -> NoReturn:
    """The program. Its objects live until it exits, so searching them for cycles would be wasted time."""
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parse(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # cleans up as Ctrl-C does
    as_json = options.get("json", False)
    try:
        status = _HANDLERS[options.pop("command")](options)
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
