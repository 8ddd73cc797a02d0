"""`verify-load`: checks that native libraries will load, and explains why not."""

import dataclasses
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from packager.commands.requests import (
    CheckingOptions,
    Config,
    Ignore,
    Installed,
    Option,
    PathText,
    Several,
    as_function,
    one_or_many,
    optional_paths,
)
from packager.errors import RecipeError, UsageError
from packager.files import cache, disk
from packager.inputs.conditions import conditions_of
from packager.inputs.deployments import deployments_for
from packager.recipes.clients import Client
from packager.recipes.keys import Source
from packager.recipes.products import builtin_products, find_product, load_recipe, smoke_of
from packager.recipes.recipe import Product, Smoke
from packager.recipes.verify_table import DeploymentKeys, SystemEntry
from packager.systems.conditions import Conditions
from packager.systems.cpus import CPUS
from packager.systems.min_os import parse_min_os
from packager.systems.platforms import named_platform
from packager.verify.configuration import Configuration, existing_files, read_configuration
from packager.verify.options import Options
from packager.verify.policy.acceptance import accepting_all, with_exceptions
from packager.verify.policy.levels import held_to_level, without_follow_up_errors
from packager.verify.results import LEVELS, Result, TargetResult
from packager.verify.targets import Checked, Checker
from packager.verify.unchanged import unless_unchanged


@dataclass(frozen=True)
class VerifyLoadRequest(CheckingOptions):
    """What is not given comes from the table [verify] of `config` or ./packager.toml."""

    targets: Annotated[
        Several,
        Option(
            "a jar, class path, image, folder, URL, cache or library; or a saved error, or - (default: dist)",
            "TARGET",
            is_positional=True,
        ),
    ] = None
    _: KW_ONLY
    system: Annotated[
        Several, Option("where it will run: a name such as alpine@aarch64, a root folder or an image")
    ] = None
    platform: Annotated[str | None, Option("the platform to check for, or to pick among bundles", "P")] = None
    all_platforms: Annotated[bool, Option("check every platform that the jars ship")] = False
    installed: Installed = None
    hardened: Annotated[bool, Option("assume a read-only root, a noexec /tmp and no home")] = False
    read_only: Annotated[bool, Option("assume a read-only root")] = False
    user: Annotated[str | None, Option("run as this user, and not the image's", "USER[:GROUP]")] = None
    mount: Annotated[Several, Option("mount an empty folder at this path", "PATH[:noexec|:ro]")] = None
    env: Annotated[Several, Option("set this environment variable", "NAME=VALUE")] = None
    jvm_option: Annotated[Several, Option("pass this option to Java, as in --jvm-option=-Dx=y", "OPTION")] = None
    command: Annotated[str | None, Option("start this command in place of the image's", "WORDS")] = None
    jdk: Annotated[int | None, Option("the version of Java on a named system", "N")] = None
    kubernetes: Annotated[Several, Option("read the deployment from this Kubernetes manifest", "FILE")] = None
    container: Annotated[str | None, Option("the container to take from that manifest", "NAME")] = None
    cpu: Annotated[str | None, Option("load on an emulated CPU that lacks a feature", "no-avx|no-avx2")] = None
    min_os: Annotated[str | None, Option("the oldest glibc, macOS or Windows that it must run on", "X")] = None
    ignore: Ignore = None
    libraries: Annotated[Several, Option("read more known libraries from this file", "FILE")] = None
    product: Annotated[str | None, Option("the product to pick from a dist folder, a cache or a URL", "NAME")] = None
    version: Annotated[str | None, Option("the version to pick from a dist folder or a URL", "V")] = None
    recipe: Annotated[PathText | None, Option("take the product and its smoke test from this file", "FILE")] = None
    entry: Annotated[str | None, Option("the library that System.load is called on", "NAME")] = None
    consumer: Annotated[Several, Option("a JNI library whose imports the bundle must satisfy", "LIB")] = None
    classpath: Annotated[Several, Option("a jar or a folder of classes for the load test", "PATH")] = None
    smoke: Annotated[str | None, Option("run this class's main once the libraries are loaded", "CLASS")] = None
    run: Annotated[str | None, Option("run this command here, to show which libraries are needed", "COMMAND")] = None
    require: Annotated[str | None, Option("fail unless this level is reached", "static|loaded|ran")] = None
    config: Config = None
    accept_all: Annotated[bool, Option("accept today's findings, in packager.toml or --config")] = False
    suggest: Annotated[bool, Option("look for a later version of each failing jar that passes")] = False
    report: Annotated[Several, Option("also write .html, .json, .md, .sarif or .xml (JUnit)", "FILE")] = None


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


def _smoke(product: Product | None, classpath: list[str], main_class: str | None) -> Smoke:
    inherited = smoke_of(product) if product else Smoke()
    given = tuple(Source(path=str(disk.user_path(entry).absolute())) for entry in classpath)
    main_class = main_class or inherited.main_class
    return Smoke(inherited.classpath + given, main_class, product.maven.group if product and main_class else None)


def _require_min_os_applied(min_os: str, results: list[TargetResult]) -> None:
    if not any(result.platform.partition("-")[0] in parse_min_os(min_os) for result in results):
        platforms = ", ".join(dict.fromkeys(result.platform for result in results))
        raise UsageError(f"--min-os {min_os} is not a version for {platforms}", "On Linux, give glibc's, such as 2.28.")


def _required_level(request: VerifyLoadRequest, configuration: Configuration) -> str:
    level = request.require or configuration.table.require or "static"
    if request.static and not request.require and level != "static":
        cause = f'verify.require: "{level}" cannot be met by a static check'
        fix = "Leave --static out, or set realLoad in a plug-in. To waive it for one run, pass --require static."
        raise RecipeError(cause, fix, file=configuration.path)
    if level not in LEVELS or (request.static and level != "static"):
        raise UsageError(f"--require {level} cannot be met", "It takes loaded or ran, and no --static.")
    return level


def _conditions(request: VerifyLoadRequest) -> Conditions:
    variables = [text.partition("=") for text in one_or_many(request.env)]
    if not all(name and has_value for name, has_value, _ in variables):
        raise UsageError("--env takes NAME=VALUE", "Give each variable its value, even an empty one.")
    keys = DeploymentKeys(
        hardened=request.hardened,
        read_only=request.read_only,
        user=request.user or "",
        mounts=tuple(one_or_many(request.mount)),
        env={name: value for name, _, value in variables},
        jvm_options=tuple(one_or_many(request.jvm_option)),
        command=request.command or "",
        jdk=request.jdk,
        kubernetes=tuple(one_or_many(request.kubernetes)),
        container=request.container or "",
    )
    return conditions_of(keys)


def _options(request: VerifyLoadRequest, configuration: Configuration, required_level: str) -> Options:
    older_cpus = [name for cpu in CPUS.values() for name in cpu.older_models]
    if request.cpu and (request.static or request.cpu not in older_cpus):
        raise UsageError(f"--cpu takes {' or '.join(older_cpus)}, and no --static.")
    if request.all_platforms and request.platform:
        raise UsageError("--all-platforms takes every platform, so it goes without --platform.")
    table, smoke = configuration.table, request.smoke or configuration.table.smoke
    own_product = load_recipe(disk.user_path(request.recipe), request.platform).product if request.recipe else None
    consumers = tuple(existing_files(one_or_many(request.consumer), "Give --consumer the path of a JNI library."))
    return dataclasses.replace(
        configuration.options(*map(one_or_many, (request.installed, request.ignore, request.libraries))),
        platform=named_platform(request.platform) if request.platform else None,
        version=request.version,
        product=own_product.name if own_product else request.product,
        all_platforms=request.all_platforms,
        as_bundles=bool(request.entry or request.client or consumers),
        given_conditions=_conditions(request),
        verbose=request.verbose,
        entry=request.entry,
        clients=_clients_called(
            request.client, own_product or (find_product(request.product) if request.product else None)
        ),
        consumers=consumers,
        min_os=parse_min_os(request.min_os) if request.min_os else {},
        run=table.run if request.run is None else request.run,
        static=request.static,
        run_was_asked_for=request.load_test or bool(smoke) or required_level != "static",
        owes_a_load_test=(request.load_test or bool(smoke)) and required_level == "static",
        timeout=request.timeout,
        smoke=_smoke(own_product, one_or_many(request.classpath) or list(table.classpath), smoke),
        cpu=request.cpu,
    )


def _check(targets: Sequence[str], systems: Sequence[SystemEntry], options: Options, *, suggest: bool) -> Checked:
    with cache.scratch() as scratch:
        deployments = deployments_for(systems, options, scratch)
        checker = Checker(options, deployments, scratch)
        checked = checker.check(targets)
        if suggest:
            from packager.verify.suggestions import suggestions_for

            statically, named = (
                dataclasses.replace(options, static=True, run=""),
                [each for each in deployments if each.is_named],
            )
            everywhere = [*checker.images, *named] if checker.images else deployments
            checked.suggestions += suggestions_for(
                checked.results, lambda jar: Checker(statically, everywhere, scratch).check([str(jar)]).results
            )
        return checked


def _prepared_reports(request: VerifyLoadRequest) -> list[Path]:
    """Empties earlier reports before anything else can go wrong, and returns the reports' paths."""
    paths, named = optional_paths(request.report), (request.targets, request.config, request.recipe, request.kubernetes)
    if paths:
        from packager.reports.files import check_report_paths, clear_earlier_reports

        inputs = [disk.user_path(each.removeprefix("@")) for value in named for each in one_or_many(value)]
        clear_earlier_reports(paths, inputs)
        check_report_paths(paths, inputs)
    return paths


@cache.command()
def run(request: VerifyLoadRequest) -> Result:
    """Checks applications, images, bundles or libraries, or explains a saved error. Findings are returned."""
    reports = _prepared_reports(request)
    configuration = read_configuration(request.config, may_be_new=request.accept_all)
    required_level = _required_level(request, configuration)
    options = _options(request, configuration, required_level)
    targets = one_or_many(request.targets) or list(configuration.table.targets) or ["dist"]
    systems = configuration.systems(one_or_many(request.system))
    check = partial(_check, targets, systems, options, suggest=request.suggest)
    checked = check() if request.suggest else unless_unchanged(targets, systems, options, check)
    results, has_smoke_test = checked.results, bool(request.smoke or configuration.table.smoke)
    if request.min_os:
        _require_min_os_applied(request.min_os, results)
    if has_smoke_test and request.static:
        results = [result.with_notes("No smoke test was run, because of --static.") for result in results]
    results = [held_to_level(result, required_level, has_smoke_test=has_smoke_test) for result in results]
    unused_patterns = [pattern for pattern in options.ignore if pattern not in checked.used_patterns]
    results = with_exceptions(results, configuration, unused_patterns, has_own_systems=not request.system)
    if request.accept_all:
        results = accepting_all(results, configuration)
    results = without_follow_up_errors(results)
    is_ok = all(result.ok for result in results)
    overall = Result(is_ok, tuple(results), tuple(checked.nothing_to_load), tuple(checked.suggestions))
    for path in reports:
        from packager.reports.files import write_report

        write_report(overall, path)
    return overall


verify_load = as_function(VerifyLoadRequest, run)
