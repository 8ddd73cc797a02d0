"""The forms of text that a recipe's keys take, and the source of a package."""

from typing import Annotated

from msgspec import Meta

from packager.files.resources import Table

# The words that stand for each pattern in an error message, by the pattern as msgspec quotes it.
FORMS: dict[str, str] = {}
NO_LICENSE = "NOASSERTION"  # SPDX's word for it


def _form(pattern: str, description: str) -> Meta:
    FORMS[repr(pattern)] = description
    return Meta(pattern=pattern, description=description)


Name = Annotated[str, _form(r"^[0-9A-Za-z_][0-9A-Za-z._+-]{0,127}$", "a name of ASCII letters, digits and ._+-")]
FileName = Annotated[str, _form(r"^[^/\\:]+$", "a file name with no folder")]
Variable = Annotated[str, _form(r"^[A-Za-z_][0-9A-Za-z_]*$", "a variable's name, such as PROJ_DATA")]
Define = Annotated[str, _form(r"^[A-Za-z_][0-9A-Za-z_]*(=[^\x00-\x1f]*)?\Z", "a definition such as FAST or LEVEL=3")]
OneLine = Annotated[str, _form(r"^[^\x00-\x1f]+\Z", "one line of text")]
Dotted = Annotated[str, _form(r"^[0-9]+(\.[0-9]+)*$", "a version such as 2.28")]
Wheel = Annotated[str, _form(r"^[\w.]+-[\w.+!-]+\.whl$", "a wheel's file name")]
Conda = Annotated[
    str, _form(r"^[\w-]+/[\w.+-]+-[\w.+!]+-[\w.+]+\.(conda|tar\.bz2)$", "subdir/name-version-build.conda")
]
Artifact = Annotated[str, _form(r"^[\w.-]+(:[\w.-]+){2,3}$", "group:artifact:version, with an optional :classifier")]
Url = Annotated[str, _form(r"^https?://", "an http or https URL")]
Sha256 = Annotated[str, _form(r"^[0-9a-fA-F]{64}$", "64 hexadecimal digits")]
ClassName = Annotated[str, _form(r"^[\w$]+(\.[\w$]+)*$", "a Java class such as com.example.Smoke")]
MAVEN_GROUP = r"^[0-9A-Za-z_-]+(\.[0-9A-Za-z_-]+)*$"
MavenGroup = Annotated[str, _form(MAVEN_GROUP, "a Maven group such as com.example")]

_PART = r"(?:[0-9A-Za-z_-]|\{(?:name|version|release|flavor|system|os|arch|group)\})"
_SEGMENT = rf"{_PART}(?:{_PART}|\.)*"
PathTemplate = Annotated[
    str,
    _form(
        rf"^({_SEGMENT}(/{_SEGMENT})*)?$",
        "a relative path, which may hold {name}, {version}, {release}, {flavor}, {system}, {os} and {arch}",
    ),
]
JniFolder = Annotated[str, _form(r"^[\w{}-][\w.{}-]*(/[\w{}-][\w.{}-]*)*$", "a relative path that stays in the tree")]


class Source(Table, frozen=True, kw_only=True):
    """A package, named by exactly one of `pypi`, `conda`, `maven`, `url` and `path`."""

    pypi: Wheel | None = None
    conda: Conda | None = None
    maven: Artifact | None = None
    url: Url | None = None
    path: str | None = None
    sha256: Sha256 | None = None
    provides: tuple[str, ...] = ("*",)
    license: str = NO_LICENSE

    def __post_init__(self) -> None:
        given = [key for key in (self.pypi, self.conda, self.maven, self.url, self.path) if key]
        if len(given) != 1:
            raise ValueError("Give exactly one of `pypi`, `conda`, `maven`, `url` and `path`")
        if not self.path and not self.sha256:
            raise ValueError("A download needs the key `sha256`; `packager pin --recipe FILE` fills it in")
