"""Takes the user name and the password out of the URLs in a text."""

import re

# One slash is enough, since that is what is left of a URL that was mistaken for a path.
_AFTER_SCHEME = r"(?:(?<=[a-z0-9]{2}://)|(?<=[a-z0-9]{2}:/))"
# A password that was not escaped may hold a slash. Digits after a colon are a port, and @sha256: is a hash.
_USER_PART = r"(?:[^/\s:@]*:(?![0-9]+/)\S{0,500}|[^/\s]{0,500})@(?!sha256:)"
_CREDENTIALS = re.compile(rf"{_AFTER_SCHEME}(?!/){_USER_PART}", re.IGNORECASE)
_CONDA_TOKEN = re.compile(r"((?:https?|file)://\S{0,500}?)/t/[^/\s]+", re.IGNORECASE)


def without_credentials(text: str) -> str:
    return _CONDA_TOKEN.sub(r"\1/t/...", _CREDENTIALS.sub("", text))


def has_credentials(url: str) -> bool:
    return bool(_CREDENTIALS.search(url))
