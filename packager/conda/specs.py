"""The little that is needed of conda's match specs where there is no solver."""

import re

HEADERS_SUFFIX = "-devel"  # conda-forge keeps the headers of libxml2 in libxml2-devel


def name_in(spec: str) -> str:
    """Returns the package's name in a spec such as `proj >=9` or `conda-forge::proj=9.9`."""
    return re.split(r"[^\w.+-]", spec.strip().rpartition("::")[2], maxsplit=1)[0].lower()
