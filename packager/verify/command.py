"""`verify-load`: turns its arguments into options, and holds the verdicts to what was required."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from packager.config.clients import Client
from packager.config.keys import Source
from packager.config.known_libraries import known_libraries
from packager.config.min_os import parse_min_os
from packager.config.platforms import named_platform
from packager.config.products import builtin_products, find_product, load_recipe, smoke_of
from packager.config.recipe import Product, Smoke
from packager.config.systems import load_system
from packager.config.verify_table import SystemEntry
from packager.errors import MissingError, RecipeError, UsageError
from packager.kinds import Os
from packager.rules import Code
from packager.support import cache, disk
from packager.support.options import one_or_many
from packager.verify import acceptance
from packager.verify.acceptance import Acceptances
from packager.verify.configuration import Configuration, read_configuration, require_known_package
from packager.verify.judge import Judge
from packager.verify.options import TIMEOUT, Options
from packager.verify.policy import result_of, with_problems
from packager.verify.problems import Problem
from packager.verify.results import LEVELS, Result, Verdict
from packager.verify.systems.deployments import deployments_for
from packager.verify.unchanged import unless_unchanged

log = logging.getLogger(__name__)


def _requiring(verdict: Verdict, level: str, *, has_smoke_test: bool) -> Verdict:
    has_nothing_to_load = verdict.origin and not verdict.entry and not (has_smoke_test and verdict.notes)
    if not verdict.ok or has_nothing_to_load or level in LEVELS[: LEVELS.index(verdict.level) + 1]:
        return verdict
    message = f"reached {verdict.level}, and {level} is required"
    fix = (
        "Give it a smoke test, with --recipe or --smoke."
        if verdict.level == "loaded"
        else "Run it where a real load is possible."
    )
    return with_problems(verdict, [Problem(Code.LEVEL_NOT_REACHED, verdict.entry or verdict.target, message, fix)])


def _clients_called(name: str | None, product: Product | None) -> dict[str, Client]:
    if name is None:
        return {}
    if product:
        return {product.name: product.client(name)}
    clients = [(each.name, client) for each in builtin_products().values() for client in each.clients]
    if by_product := {
        product_name: client.as_called(name) for product_name, client in clients if client.is_called(name)
    }:
        return by_product
    known = ", ".join(dict.fromkeys(known for _, client in clients for known in client.names))
    raise UsageError(f"Unknown client {name!r}", f"The known ones are: {known}.")


def _existing_files(paths: Iterable[str], fix: str) -> Iterator[Path]:
    for path in map(disk.user_path, paths):
        if not path.is_file():
            raise MissingError("is not a file", fix, file=path)
        yield path


def _smoke(product: Product | None, classpath: list[str], main_class: str | None) -> Smoke:
    inherited = smoke_of(product) if product else Smoke()
    given = tuple(Source(path=str(disk.user_path(entry).absolute())) for entry in classpath)
    return Smoke(inherited.classpath + given, main_class or inherited.main_class)


def _require_min_os_applied(min_os: str, verdicts: list[Verdict]) -> None:
    if not any(verdict.platform.partition("-")[0] in parse_min_os(min_os) for verdict in verdicts):
        platforms = ", ".join(dict.fromkeys(verdict.platform for verdict in verdicts))
        raise UsageError(f"--min-os {min_os} is not a version for {platforms}", "On Linux, give glibc's, such as 2.28.")


def _check_arguments(require: str, cpu: str | None, *, static: bool, has_both_platform_options: bool) -> None:
    if require not in LEVELS or (static and require != "static"):
        raise UsageError(f"--require {require} cannot be met", "It takes loaded or ran, and no --static.")
    if cpu and (static or cpu not in load_system(Os.LINUX).cpu_models):
        raise UsageError(f"--cpu takes {' or '.join(load_system(Os.LINUX).cpu_models)}, and no --static.")
    if has_both_platform_options:
        raise UsageError("--all-platforms takes every platform, so it goes without --platform.")


def _judged(
    targets: Sequence[str], systems: Sequence[SystemEntry], options: Options, *, suggest: bool
) -> tuple[Result, list[Path]]:
    with cache.scratch() as scratch:
        deployments = deployments_for(systems, options, scratch)
        judge = Judge(options, deployments, scratch)
        result = replace(result_of(judge.verdicts(targets)), nothing_to_load=tuple(judge.nothing_to_load))
        if not suggest:
            return result, judge.referenced
        from packager.verify.suggestions import suggestions_for

        statically, everywhere = dataclasses.replace(options, static=True), judge.systems_judged_on()
        found = suggestions_for(result.bundles, lambda jar: Judge(statically, everywhere, scratch).verdicts([str(jar)]))
        return replace(result, suggestions=tuple(found)), judge.referenced


def _with_exceptions(
    verdicts: list[Verdict], options: Options, configuration: Configuration, *, has_own_systems: bool
) -> list[Verdict]:
    """Applies what is accepted, and reports the exceptions that match nothing. A flag may have left a system out."""
    accepted, path = Acceptances(configuration.table.accept), configuration.path
    in_use = accepted.in_use(verdicts)
    problems = [acceptance.expired(each, path) for each in in_use if each.has_expired]
    by_place = {verdict.place: verdict for verdict in verdicts}.values()
    # A shared baseline has entries for other projects too, so only the file's own entries must be in use.
    asked = (each for each in configuration.own_acceptances if each not in in_use)
    asked = (each for each in asked if has_own_systems or any(acceptance.is_for_its_system(each, v) for v in by_place))
    problems += (acceptance.unused(each, path) for each in asked)
    idle = (f"--ignore {pattern}" for pattern in options.ignore if pattern not in options.used_patterns)
    problems += (Problem(Code.UNUSED_ACCEPTANCE, each, "matches nothing", "Remove or correct it.") for each in idle)
    about_them = [with_problems(Verdict(platform="unknown", target="the exceptions"), problems)] if problems else []
    return [*map(accepted.applied_to, verdicts), *about_them]


def _accepting_all(verdicts: list[Verdict], configuration: Configuration) -> list[Verdict]:
    if new := acceptance.acceptances_of_errors(verdicts, Acceptances(configuration.table.accept)):
        acceptance.write_acceptances(new, configuration.path)
        log.info("Wrote %d accepted findings into %s. Give each its real reason.", len(new), configuration.path)
    return list(map(Acceptances(new).applied_to, verdicts))


def _report_paths(report: list[str], inputs: list[str]) -> list[Path]:
    """Earlier reports are emptied before anything else can go wrong."""
    if not report:
        return []
    from packager.verify.reports.files import check_report_paths, clear_earlier_reports

    paths, input_paths = list(map(disk.user_path, report)), [disk.user_path(each.removeprefix("@")) for each in inputs]
    clear_earlier_reports(paths, input_paths)
    check_report_paths(paths, input_paths)
    return paths


@cache.command()
def verify_load(
    targets: str | Path | Iterable[str | Path] | None = None,
    *,
    config: str | Path | None = None,
    product: str | None = None,
    recipe: str | Path | None = None,
    platform: str | None = None,
    all_platforms: bool = False,
    system: str | Path | Iterable[str | Path] | None = None,
    installed: str | Iterable[str] | None = None,
    hardened: bool = False,
    libraries: str | Path | Iterable[str | Path] | None = None,
    cpu: str | None = None,
    version: str | None = None,
    entry: str | None = None,
    client: str | None = None,
    consumer: str | Path | Iterable[str | Path] | None = None,
    classpath: str | Path | Iterable[str | Path] | None = None,
    smoke: str | None = None,
    ignore: str | Iterable[str] | None = None,
    accept_all: bool = False,
    suggest: bool = False,
    min_os: str | None = None,
    static: bool = False,
    require: str | None = None,
    timeout: float = TIMEOUT,
    verbose: bool = False,
    load_test: bool = False,
    report: str | Path | Iterable[str | Path] | None = None,
) -> Result:
    """Checks applications, images, trees, URLs, caches, archives, folders or libraries, or explains a saved error.

    What is not given comes from the table [verify] of `config` or ./packager.toml. The default target is `dist`.
    Unless `static` is set, this runs the libraries' code in a child process.
    """
    reports = _report_paths(one_or_many(report), [*one_or_many(targets), *one_or_many(config), *one_or_many(recipe)])
    configuration = read_configuration(config, may_be_new=accept_all)
    table = configuration.table
    if static and not require and table.require not in (None, "static"):
        cause = f'verify.require: "{table.require}" cannot be met by a static check'
        fix = "Leave --static out, or set realLoad in a plug-in. To waive it for one run, pass --require static."
        raise RecipeError(cause, fix, file=configuration.path)
    require, smoke = require or table.require or "static", smoke or table.smoke
    _check_arguments(require, cpu, static=static, has_both_platform_options=all_platforms and bool(platform))
    own_product = load_recipe(disk.user_path(recipe), platform).product if recipe else None
    own_libraries = one_or_many(libraries) or list(table.libraries)
    options = Options(
        platform=named_platform(platform) if platform else None,
        version=version,
        product=own_product.name if own_product else product,
        all_platforms=all_platforms,
        ignore=tuple(one_or_many(ignore)) or table.ignore,
        verbose=verbose,
        entry=entry,
        clients=_clients_called(client, own_product or (find_product(product) if product else None)),
        consumers=tuple(_existing_files(one_or_many(consumer), "Give --consumer the path of a JNI library.")),
        min_os=parse_min_os(min_os) if min_os else {},
        libraries=known_libraries(_existing_files(own_libraries, "Give --libraries a TOML file.")),
        installed=tuple(map(require_known_package, one_or_many(installed) or table.installed)),
        hardened=hardened or table.hardened,
        static=static,
        run_was_asked_for=load_test or bool(smoke) or require != "static",
        timeout=timeout,
        smoke=_smoke(own_product, one_or_many(classpath) or list(table.classpath), smoke),
        cpu=cpu,
    )
    named = one_or_many(targets) or list(table.targets) or ["dist"]
    systems = configuration.systems(one_or_many(system))
    judge = partial(_judged, named, systems, options, suggest=suggest)
    result = judge()[0] if suggest else unless_unchanged(named, systems, options, judge)
    verdicts = list(result.bundles)
    if min_os:
        _require_min_os_applied(min_os, verdicts)
    if smoke and static:
        verdicts = [verdict.with_notes("No smoke test was run, because of --static.") for verdict in verdicts]
    verdicts = [_requiring(verdict, require, has_smoke_test=bool(smoke)) for verdict in verdicts]
    verdicts = _with_exceptions(verdicts, options, configuration, has_own_systems=not system)
    if accept_all:
        verdicts = _accepting_all(verdicts, configuration)
    result = replace(result, ok=all(verdict.ok for verdict in verdicts), bundles=tuple(verdicts))
    for path in reports:
        from packager.verify.reports.files import write_report

        write_report(result, path)
    return result
