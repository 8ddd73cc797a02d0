"""Bundles native libraries so that a JVM can download and load them, and proves that they load.

Each command is one function here. They raise `PackagerError`; findings are returned, not raised.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from packager.errors import PackagerError, RecipeError, UsageError

if TYPE_CHECKING:
    from packager.build import build_paddle
    from packager.bundle import make_bundles
    from packager.fetch import fetch_bundle
    from packager.loader import generate_loader
    from packager.publish import publish_dist
    from packager.recipe import list_platforms
    from packager.verify.check import verify_load
    from packager.verify.results import Finding, Result, Verdict
    from packager.workflow import generate_workflow

__version__ = "0.1.0"
__all__ = [
    "Finding",
    "PackagerError",
    "RecipeError",
    "Result",
    "UsageError",
    "Verdict",
    "build_paddle",
    "fetch_bundle",
    "generate_loader",
    "generate_workflow",
    "list_platforms",
    "make_bundles",
    "publish_dist",
    "verify_load",
]

# Imported on first use, so that a command pays only for its own libraries.
_MODULES = {
    "build_paddle": "build",
    "fetch_bundle": "fetch",
    "generate_loader": "loader",
    "generate_workflow": "workflow",
    "list_platforms": "recipe",
    "make_bundles": "bundle",
    "publish_dist": "publish",
    "verify_load": "verify.check",
    **dict.fromkeys(("Finding", "Result", "Verdict"), "verify.results"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'packager' has no attribute {name!r}")
        return getattr(import_module(f"packager.{_MODULES[name]}"), name)
