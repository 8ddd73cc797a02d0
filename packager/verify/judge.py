"""`verify-load`: judges each target as far as this machine allows."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from packager.config.clients import Client
from packager.config.keys import Source
from packager.config.min_os import parse_min_os
from packager.config.platforms import named_platform
from packager.config.products import builtin_products, find_product, load_recipe, smoke_of
from packager.config.recipe import Product, Smoke
from packager.errors import MissingError, UsageError
from packager.formats.tree import Packed
from packager.support import cache, disk
from packager.support.net import redacted
from packager.support.options import one_or_many
from packager.verify.checks.static import check_static
from packager.verify.inputs import infer
from packager.verify.inputs.target import Target
from packager.verify.inputs.targets import targets_at
from packager.verify.inputs.trees import Wanted, packed_target, read_index
from packager.verify.load import Options
from packager.verify.results import LEVELS, Result, Verdict, error, result_of

TIMEOUT = 180.0


def check(target: Target, options: Options, *, static: bool, timeout: float = TIMEOUT) -> Verdict:
    """A real load follows a static pass only, since after a static error it could only fail in the same way."""
    verdict, load = check_static(target, options)
    if static or load is None or not verdict.ok:
        return verdict
    from packager.verify.runners.real import check_real

    return check_real(load, verdict, target.folder, timeout)


def verify_packed(packed: Packed) -> Verdict:
    """The static verdict on one bundle of a tree."""
    index, _ = read_index(packed.tree)
    with cache.scratch() as scratch:
        return check(packed_target(packed, index, scratch), Options(), static=True)


def _requiring(verdict: Verdict, level: str) -> Verdict:
    if not verdict.ok or level in LEVELS[: LEVELS.index(verdict.level) + 1]:
        return verdict
    message = f"reached {verdict.level}, and {level} is required"
    fix = (
        "Give it a smoke test, with --recipe or --smoke."
        if verdict.level == "loaded"
        else "Run it where a real load is possible."
    )
    return verdict.with_findings([error("level-not-reached", verdict.entry or "", message, fix)])


@dataclass(frozen=True)
class _NamedClient:
    """What `--client` names. Several products can have a client of one name."""

    by_product: dict[str, Client]

    def for_target(self, target: Target) -> Client | None:
        name = target.product_name
        if name in self.by_product:
            return self.by_product[name]
        is_another_builtin = name is not None and find_product(name) is not None
        if self.by_product and not is_another_builtin:
            return next(iter(self.by_product.values()))
        return infer.client_of(target)


def _named_client(name: str | None, product: Product | None) -> _NamedClient:
    if name is None:
        return _NamedClient({})
    if product:
        return _NamedClient({product.name: product.client(name)})
    clients = [(each.name, client) for each in builtin_products().values() for client in each.clients]
    if by_product := {product_name: client for product_name, client in clients if client.is_called(name)}:
        return _NamedClient(by_product)
    known = ", ".join(known for _, client in clients for known in client.names)
    raise UsageError(f"Unknown client {name!r}. The known ones are: {known}.")


def _existing_files(paths: Iterable[str]) -> Iterator[Path]:
    for path in map(disk.user_path, paths):
        if not path.is_file():
            raise MissingError(f"{path} is not a file. Give --consumer the path of a JNI library.")
        yield path


def _smoke(product: Product | None, classpath: list[str], main_class: str | None) -> Smoke | None:
    inherited = smoke_of(product) if product else Smoke()
    given = tuple(Source(path=str(disk.user_path(entry).absolute())) for entry in classpath)
    smoke = Smoke(inherited.classpath + given, main_class or inherited.main_class)
    return smoke if smoke != Smoke() else None


def _require_min_os_applied(min_os: str, verdicts: list[Verdict]) -> None:
    if not any(verdict.platform.partition("-")[0] in parse_min_os(min_os) for verdict in verdicts):
        platforms = ", ".join(dict.fromkeys(verdict.platform for verdict in verdicts))
        raise UsageError(f"--min-os {min_os} is not a version for {platforms}. On Linux, give glibc's, such as 2.28.")


@cache.command()
def verify_load(
    targets: Iterable[str | Path] = ("dist",),
    *,
    product: str | None = None,
    recipe: str | Path | None = None,
    platform: str | None = None,
    version: str | None = None,
    entry: str | None = None,
    client: str | None = None,
    consumer: str | Path | Iterable[str | Path] | None = None,
    classpath: str | Path | Iterable[str | Path] | None = None,
    smoke: str | None = None,
    min_os: str | None = None,
    static: bool = False,
    require: str = "static",
    timeout: float = TIMEOUT,
) -> Result:
    """Checks trees, URLs, cache folders, jars, archives, folders or libraries.

    Unless `static` is set, this runs the libraries' code in a child process.
    """
    if require not in LEVELS or (static and require != "static"):
        raise UsageError(f"--require {require} cannot be met. It takes loaded or ran, and no --static.")
    own_product = load_recipe(disk.user_path(recipe), platform).product if recipe else None
    options = Options(
        platform=named_platform(platform) if platform else None,
        entry=entry,
        consumers=tuple(_existing_files(one_or_many(consumer))),
        min_os=parse_min_os(min_os) if min_os else None,
        smoke=_smoke(own_product, one_or_many(classpath), smoke),
    )
    clients = _named_client(client, own_product or (find_product(product) if product else None))
    wanted = Wanted(options.platform, version, own_product.name if own_product else product)
    verdicts: list[Verdict] = []
    for location in one_or_many(targets):
        with closing(targets_at(location, wanted)) as found:
            judged = [
                check(target, replace(options, client=clients.for_target(target)), static=static, timeout=timeout)
                for target in found
            ]
        if not judged:
            description = " ".join(filter(None, (wanted.product, platform, version, "bundle")))
            raise MissingError(f"{redacted(location)} holds no {description}. Check the target and the options.")
        verdicts += (_requiring(verdict, require) for verdict in judged)
    if min_os:
        _require_min_os_applied(min_os, verdicts)
    return result_of(verdicts)
