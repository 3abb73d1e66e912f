"""Expand `${VARIABLE}` in a URI. The value is percent-encoded where a URL requires it, and is never displayed."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from rocaudit.errors import InputError, allow_storing_errors
from rocaudit.runtime.redaction import is_url, mask_uri, register_secret, register_uri

_VARIABLE_PATTERN = re.compile(r"\$\{(\w+)\}")


@allow_storing_errors()
def expand_variables(unexpanded_uri: str) -> str:
    """Return `unexpanded_uri` with its variables expanded. Messages show the unexpanded form for the rest of the
    call.
    """
    uri = ""
    position = 0
    values = {}
    for match in _VARIABLE_PATTERN.finditer(unexpanded_uri):
        if match[1] not in os.environ:
            raise InputError(f"{mask_uri(unexpanded_uri)}: the environment variable {match[1]} is not set.")
        values[match[0]] = os.environ[match[1]]
        uri += unexpanded_uri[position : match.start()]
        position = match.end()
        uri += _escape_variable(values[match[0]], before=uri, after=unexpanded_uri[position:])
        _register_uri_prefix(uri, unexpanded_uri[:position], suffix=unexpanded_uri[position:])
    uri += unexpanded_uri[position:]
    register_uri(uri, unexpanded_uri)
    if is_url(uri):
        for variable, value in values.items():
            register_secret(value, variable)
    return uri


def _register_uri_prefix(uri: str, unexpanded_uri: str, suffix: str) -> None:
    """Register the prefix `uri` and its normalized path, since the files of a directory or glob share only a prefix."""
    if not uri:
        return
    # Include the next character, so that a short value does not match an ordinary word.
    delimiter = suffix[:1].strip("$*?[")
    register_uri(uri + delimiter, unexpanded_uri + delimiter)
    if delimiter == "/" and not is_url(uri):
        register_uri(f"{Path(os.path.expanduser(uri))}/", f"{unexpanded_uri}/")  # noqa: PTH111


def _escape_variable(value: str, before: str, after: str) -> str:
    """Percent-encode `value` if it is a user name, password or query parameter, but not if it is a host, path or
    URL.
    """
    _, scheme_separator, after_scheme = before.partition("://")
    if not scheme_separator:
        return value
    if re.search(r"[?&;][\w.-]+=[^&;]*$", after_scheme):
        return quote(value, safe="")
    userinfo_match = re.match(r"([^/?]*)@", after)
    if not userinfo_match or "/" in after_scheme:
        return value
    is_entire_userinfo = ":" not in after_scheme + userinfo_match[1]
    if is_entire_userinfo:
        # The variable contains user:password, so its first colon is a separator.
        return ":".join(quote(part, safe="") for part in value.split(":", 1))
    return quote(value, safe="")
