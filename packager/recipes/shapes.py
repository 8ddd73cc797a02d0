"""The two shapes of a bundle, with all that differs between them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    format: int  # of the manifest that is written for it
    most_files: int
    keeps_folders: bool  # otherwise all files lie side by side, as a client such as DJL needs them
    has_private_names: bool  # for all its libraries, and not only for those that a JDK may load too
    has_data: bool  # and programs and plug-ins. Then the folder that its package was built for is replaced in its files
    follows_links: bool  # a library is one file, whatever names symbolic links give it


FLAT = Shape(
    format=1, most_files=2000, keeps_folders=False, has_private_names=False, has_data=False, follows_links=False
)
WHOLE_PACKAGE = Shape(
    format=3, most_files=50_000, keeps_folders=True, has_private_names=True, has_data=True, follows_links=True
)
