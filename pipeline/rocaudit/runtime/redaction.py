"""Remove passwords and the values of environment variables from messages, logs, reports and manifests.

Most secrets are matched by pattern. A driver may also echo a fragment of one, so each call keeps a registry of
its secrets. The registry is discarded when the call ends, and is not visible to other threads.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from rocaudit.messages import MessageError

MASK = "***"

_PASSWORD_NAME = r"\w*(?:pass(?:word|wd|phrase)|pwd|secret)"
_SECRET_NAME = rf"(?:{_PASSWORD_NAME}|\w*(?:pass|token|key|credentials?|odbc_connect|sig(?:nature)?))"
# A password may contain an unescaped & or ;, so only a known parameter name terminates it.
_NEXT_PARAMETER = (
    r"[&;\s]\s*(?:ssl\w*|use_ssl|user\w*|uid|host\w*|server|port|dbname|database|schema|charset|client_encoding"
    r"|driver|encrypt|trustservercertificate|application_name|connect_timeout|options|role|warehouse)\s*="
)
# Also match a malformed URL (a missing slash or colon), since its password is still valid.
_SCHEME_AND_USER = r"[a-z][\w+.-](?::[/\\]+|//|:(?=\w+:))[^:/\s]*:"
_PORT_AND_PARAMETERS = r"\d+/\w*[?;]\w+="

# In a URI, a password extends to the last @, since it may contain an unescaped @, / or #.
_USERINFO_PASSWORD = rf"(?:{_SCHEME_AND_USER}|^[\w.-]{{2,}}:(?![/\\]))(?!{_PORT_AND_PARAMETERS})(.+)@"
_URL_PATTERNS = (_USERINFO_PASSWORD, rf"[?&;](?:[\w.-]*[.-])?{_SECRET_NAME}\s*=\s*(.+?)(?={_NEXT_PARAMETER}|$)")
_CONNECTION_STRING_PATTERNS = (_USERINFO_PASSWORD, rf"(?:^|[?&;\s]){_PASSWORD_NAME}\s*=\s*(.+?)(?={_NEXT_PARAMETER}|$)")
# In free text, a password ends at whitespace.
_FREE_TEXT_PATTERNS = (
    rf"{_SCHEME_AND_USER}(?!{_PORT_AND_PARAMETERS})(\S+)@",
    rf"""(?<![\w/-]){_PASSWORD_NAME}=('[^']*'|\S+?)(?={_NEXT_PARAMETER}|["']?[.,:]?(?:\s|$))""",
)
_VARIABLE_REFERENCE = re.compile(r"\$\{\w+\}(?:[&;][\w.-]+=.*)?", re.DOTALL)


@dataclass
class _SecretRegistry:
    """The URIs and secret fragments of one call, each mapped to its replacement text."""

    uris: dict[str, str] = field(default_factory=dict)
    fragments: dict[str, str] = field(default_factory=dict)


_secret_registry: ContextVar[_SecretRegistry | None] = ContextVar("secrets", default=None)


def is_url(text: str) -> bool:
    return "://" in text


def is_password_name(name: str) -> bool:
    return bool(re.fullmatch(_PASSWORD_NAME, name, re.IGNORECASE))


def mask_uri(uri: str) -> str:
    """Return `uri` with each secret replaced by MASK. A `${VARIABLE}` reference is kept."""
    return _mask_spans(uri, _find_uri_secrets(uri))


def get_display_name(uri: str) -> str:
    """Return the unexpanded, masked form of the expanded `uri`."""
    registry = _secret_registry.get() or _SecretRegistry()
    return registry.uris.get(uri) or mask_uri(uri)


def redact_message(message: object) -> str:
    """Return rocaudit's own `message` with each registered URI in its display form, and with passwords masked."""
    registry = _secret_registry.get() or _SecretRegistry()
    text = _replace_fragments(str(message), registry.uris)
    return _mask_spans(text, _find_secret_spans(text, _FREE_TEXT_PATTERNS))


def redact_library_message(message: object) -> str:
    """Redact the `message` of a driver or library, which may also contain any fragment of a registered secret."""
    registry = _secret_registry.get() or _SecretRegistry()
    text = _replace_fragments(str(message), registry.fragments | registry.uris)
    return _mask_spans(text, _find_secret_spans(text, _FREE_TEXT_PATTERNS))


def register_uri(uri: str, unexpanded_uri: str | None = None) -> None:
    """Register the secrets in `uri` for the rest of this call. `unexpanded_uri` is `uri` before variable expansion."""
    registry = _secret_registry.get()
    if registry is None:
        return
    display_name = mask_uri(unexpanded_uri or uri)
    if display_name != uri:
        registry.uris[uri] = display_name
    for start, stop in _find_uri_secrets(uri):
        register_secret(uri[start:stop])


def register_secret(secret: str, replacement: str = MASK) -> None:
    """Register `secret` and its percent-encoded and decoded forms, to be shown as `replacement`."""
    registry = _secret_registry.get()
    if registry is None or not secret:
        return
    variants = [secret, unquote(secret), quote(secret, safe="")]
    if replacement == MASK:
        # A driver that splits a malformed URL at the wrong delimiter echoes a fragment of the password.
        for variant in (secret, unquote(secret)):
            variants += [fragment for fragment in re.split(r"[@/:?#&;=' ]", variant) if len(fragment) > 2]
    for variant in variants:
        registry.fragments.setdefault(variant, replacement)


@contextmanager
def open_secret_registry() -> Iterator[None]:
    """Open the secret registry of one call. A nested call shares the outer call's registry."""
    token = _secret_registry.set(_secret_registry.get() or _SecretRegistry())
    try:
        yield
    finally:
        _secret_registry.reset(token)


@contextmanager
def redact_secrets() -> Iterator[None]:
    """Open a secret registry, and redact the message of an error that leaves this context."""
    with open_secret_registry():
        try:
            yield
        except MessageError as error:
            error.set_message(error.message.map_text(redact_message), error.option_style)
            raise


def _find_uri_secrets(uri: str) -> list[tuple[int, int]]:
    return _find_secret_spans(uri, _URL_PATTERNS if is_url(uri) else _CONNECTION_STRING_PATTERNS)


def _find_secret_spans(text: str, patterns: Iterable[str]) -> list[tuple[int, int]]:
    """Return the sorted (start, stop) spans of the secrets in `text`. Group 1 of each of `patterns` is the secret."""
    spans = []
    for pattern in patterns:
        compiled_pattern = re.compile(pattern, re.IGNORECASE | re.DOTALL)
        position = 0
        while match := compiled_pattern.search(text, position):
            start, position = match.span(1)
            if _VARIABLE_REFERENCE.fullmatch(text[start:position]):
                position = start
            else:
                spans.append((start, position))
    return sorted(spans)


def _mask_spans(text: str, spans: Iterable[tuple[int, int]]) -> str:
    parts = []
    position = 0
    for start, stop in spans:
        if start >= position:
            parts += [text[position:start], MASK]
        position = max(position, stop)
    return "".join(parts) + text[position:]


def _replace_fragments(text: str, replacements: Mapping[str, str]) -> str:
    """Apply `replacements` to `text` in one pass, longest first, so that no replacement text is itself replaced."""
    if not replacements:
        return text
    identity_replacements = {replacement: replacement for replacement in replacements.values()}
    all_replacements = identity_replacements | dict(replacements)
    pattern = "|".join(_build_word_pattern(fragment) for fragment in sorted(all_replacements, key=len, reverse=True))
    return re.sub(pattern, lambda match: all_replacements[match[0]], text)


def _build_word_pattern(text: str) -> str:
    """Return a pattern for `text`. Under 8 characters it matches only a whole word, to spare unrelated text."""
    if len(text) >= 8:
        return re.escape(text)
    before = r"(?<!\w)" if text[0].isalnum() else ""
    after = r"(?!\w)" if text[-1].isalnum() else ""
    return before + re.escape(text) + after
