"""Bundles native libraries so that a JVM can download and load them, and proves that they load.

Each command is one function here. They raise `PackagerError`; findings are returned, not raised.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from packager.errors import PackagerError, RecipeError, UsageError
from packager.version import __version__ as __version__

if TYPE_CHECKING:
    from packager.commands.build import build_paddle
    from packager.commands.bundle import make_bundles
    from packager.commands.diff import compare_releases
    from packager.commands.extract import extract
    from packager.commands.fetch import fetch_bundle
    from packager.commands.jar import write_jars
    from packager.commands.listing import list_platforms, list_published
    from packager.commands.loader import generate_loader
    from packager.commands.pin import pin_recipe
    from packager.commands.publish import publish_dist
    from packager.commands.slim import slim
    from packager.commands.verify_load import verify_load
    from packager.commands.workflow import generate_workflow
    from packager.findings import Finding
    from packager.verify.results import Result, TargetResult

__all__ = [
    "Finding",
    "PackagerError",
    "RecipeError",
    "Result",
    "TargetResult",
    "UsageError",
    "build_paddle",
    "compare_releases",
    "extract",
    "fetch_bundle",
    "generate_loader",
    "generate_workflow",
    "list_platforms",
    "list_published",
    "make_bundles",
    "pin_recipe",
    "publish_dist",
    "slim",
    "verify_load",
    "write_jars",
]

# Imported on first use, so that a command pays only for its own libraries.
_MODULES = {
    "build_paddle": "commands.build",
    "compare_releases": "commands.diff",
    "extract": "commands.extract",
    "fetch_bundle": "commands.fetch",
    "generate_loader": "commands.loader",
    "generate_workflow": "commands.workflow",
    "list_platforms": "commands.listing",
    "list_published": "commands.listing",
    "make_bundles": "commands.bundle",
    "pin_recipe": "commands.pin",
    "publish_dist": "commands.publish",
    "slim": "commands.slim",
    "verify_load": "commands.verify_load",
    "write_jars": "commands.jar",
    "Finding": "findings",
    "Result": "verify.results",
    "TargetResult": "verify.results",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'packager' has no attribute {name!r}")
        return getattr(import_module(f"packager.{_MODULES[name]}"), name)
