"""The tool's version. The plug-ins have the same."""

__version__ = "0.5.0"
