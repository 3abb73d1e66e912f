"""Tokenize, validate and wrap a user's SQL. sqlglot only tokenizes it, so the text is never regenerated.

`dialect` is always a sqlglot dialect name, since quoting and comment syntax differ between databases.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

lazy from sqlglot import exp
lazy from sqlglot.dialects.dialect import Dialect
lazy from sqlglot.errors import TokenError

from rocaudit.errors import InputError
from rocaudit.messages import OptionName
from rocaudit.runtime.redaction import MASK, is_password_name, mask_uri, register_secret, register_uri

_QUERY_OPTION = OptionName("query")
_QUERY_STARTS = ("SELECT", "WITH", "FROM", "VALUES", "TABLE", "(", "PIVOT", "UNPIVOT")
# SQL Server needs no semicolon between statements. These keywords are reserved, so none can be an identifier.
_SQL_SERVER_STATEMENTS = frozenset(
    "ALTER BACKUP BEGIN BULK COMMIT CREATE DBCC DECLARE DELETE DENY DROP EXEC EXECUTE GRANT INSERT KILL MERGE "  # noqa: SIM905
    "RECONFIGURE RESTORE REVOKE ROLLBACK SET SHUTDOWN TRUNCATE UPDATE UPDATETEXT USE WRITETEXT".split()
)
_FROM_CLAUSE_TERMINATORS = frozenset(
    ("SELECT", "VALUES", "ON", "WHERE", "GROUP BY", "HAVING", "QUALIFY", "ORDER BY", "PIVOT", "UNPIVOT")
)
_BACKSLASH_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r"})


@dataclass(frozen=True)
class Token:
    start: int
    stop: int
    text: str  # unquoted
    word: str  # upper case; empty for a quoted token
    is_string: bool
    depth: int  # parenthesis nesting depth


def _get_dialect(name: str) -> Any:
    """Return sqlglot's dialect of this name, or standard SQL if it has none."""
    return (Dialect.get(name) or Dialect)()


@lru_cache(maxsize=32)
def tokenize_sql(sql: str, dialect: str) -> tuple[Token, ...]:
    """Return the keywords, operators, literals and identifiers of `sql`, without comments and white space."""
    try:
        raw_tokens = _get_dialect(dialect).tokenize(sql)
    except TokenError:
        raise InputError("The SQL has an unterminated quote or comment.") from None
    tokens = []
    depth = 0
    for token in raw_tokens:
        token_type = token.token_type.name
        is_string = token_type.endswith("STRING")
        word = "" if is_string or token_type.endswith("IDENTIFIER") else token.text.upper()
        if word == ")":
            depth -= 1
        tokens.append(Token(token.start, token.end + 1, token.text, word, is_string, depth))
        if word == "(":
            depth += 1
    return tuple(tokens)


def _tokenize_any_dialect(sql: str) -> tuple[Token, ...]:
    """Tokenize `sql` of an unknown dialect. The three dialects tried cover every quoting style."""
    if not sql.strip():
        return ()
    for dialect in ("duckdb", "mysql", "tsql"):
        try:
            return tokenize_sql(sql, dialect)
        except InputError:
            continue
    return ()


def validate_single_statement(sql: str, option: OptionName, dialect: str = "duckdb") -> str:
    """Return `sql` without semicolons, safe to parenthesize. Raise InputError unless it is one read-only statement."""
    _register_secrets(sql)
    tokens = list(tokenize_sql(sql, dialect))
    start = 0
    while tokens and tokens[0].word == ";":
        start = tokens.pop(0).stop
    while tokens and tokens[-1].word == ";":
        tokens.pop()
    if not tokens or any(token.word == ";" for token in tokens):
        raise InputError(t"{option} must contain one statement.")
    if any(token.depth < 0 for token in tokens) or tokens[-1].depth or tokens[-1].word == "(":
        raise InputError(t"{option} has an unmatched parenthesis.")
    if write_keyword := _find_write_keyword(tokens, dialect):
        raise InputError(t"{option} may only read, but it has {write_keyword}. rocaudit never changes your data.")
    text = sql[start : tokens[-1].stop]
    if dialect == "mysql" and any(
        re.search(r"/\*M?!", gap) for _, gap in _iterate_gaps(text, tokenize_sql(text, dialect))
    ):
        raise InputError(t"{option} has a /*! comment, which MySQL would run. Write its content as plain SQL.")
    return text


def validate_select(sql: str, dialect: str = "duckdb", option: OptionName = _QUERY_OPTION) -> str:
    """Return `sql` if it is a single SELECT. Each database also enforces read-only access where it can."""
    tokens = [token for token in tokenize_sql(sql, dialect) if token.word != ";"]
    if tokens and tokens[0].word not in _QUERY_STARTS:
        raise InputError(t"{option} must be a SELECT. rocaudit never changes your data.")
    return validate_single_statement(sql, option, dialect)


def _find_write_keyword(tokens: list[Token], dialect: str) -> str | None:
    """Return the keyword through which a statement that starts as a query would write, or None."""
    words = ["", *(token.word for token in tokens), ""]
    for previous_word, word, next_word in zip(words, words[1:], words[2:]):
        if previous_word == ".":
            continue
        is_unpivot_clause = dialect == "duckdb" and next_word == "NAME"
        if word == "INTO" and not is_unpivot_clause:
            return word
        if dialect == "tsql" and word in _SQL_SERVER_STATEMENTS and next_word not in ("JOIN", "UNION", "HINT"):
            return word
        if word == "INSERT" and next_word == "OVERWRITE":
            return word
        # DELETE and UPDATE can be column names, so they count only where a statement can start.
        if previous_word in ("(", ")") and word == "DELETE" and next_word == "FROM":
            return word
        if previous_word in ("(", ")") and word == "UPDATE" and "SET" in words:
            return word
    return None


def _iterate_gaps(sql: str, tokens: tuple[Token, ...]) -> Iterator[tuple[int, str]]:
    """Yield the offset and text of the white space and comments between `tokens`."""
    starts = [0, *(token.stop for token in tokens)]
    stops = [*(token.start for token in tokens), len(sql)]
    for start, stop in zip(starts, stops):
        yield start, sql[start:stop]


def _replace_spans(sql: str, replacements: list[tuple[int, int, str]]) -> str:
    """Apply each (start, stop, text) of `replacements` to `sql`."""
    for start, stop, text in sorted(replacements, reverse=True):
        sql = sql[:start] + text + sql[stop:]
    return sql


def rewrite_tokens(sql: str, dialect: str, rewrite_token: Callable[[Token, str], str]) -> str:
    """Replace each token with `rewrite_token(token, source_text)`."""
    replacements = [
        (token.start, token.stop, rewrite_token(token, sql[token.start : token.stop]))
        for token in tokenize_sql(sql, dialect)
    ]
    return _replace_spans(sql, replacements)


def split_on_as_of(sql: str, dialect: str) -> list[str]:
    """Split `sql` at each `:as_of` outside quotes and comments."""
    if ":as_of" not in sql:
        return [sql]
    parts = []
    position = 0
    for token in tokenize_sql(sql, dialect):
        if token.word == ":" and re.match(r":as_of\b", sql[token.start :]):
            parts.append(sql[position : token.start])
            position = token.start + len(":as_of")
    return [*parts, sql[position:]]


def bind_as_of(sql: str, value: str, dialect: str = "duckdb") -> str:
    """Replace each `:as_of` parameter with the SQL literal `value`."""
    return value.join(split_on_as_of(sql, dialect))


def list_identifiers(sql: str) -> set[str]:
    """Return every token that could be a column name."""
    names = set()
    for token in _tokenize_any_dialect(sql):
        if not token.word and not token.is_string:
            names.add(token.text)
        elif re.match(r"[^\W\d]", token.word):
            # Two words may be one token, as ORDER BY is.
            names.update(sql[token.start : token.stop].split())
    # A nested column, such as inputs.age, with or without a table's name before it.
    parts: list[str] = []
    for previous, token in pairwise(_tokenize_any_dialect(sql)):
        if token.word == ".":
            parts = parts or [previous.text]
        elif previous.word == ".":
            parts.append(token.text)
            names.update(".".join(parts[start:]) for start in range(len(parts) - 1))
        else:
            parts = []
    return names


def list_quoted_texts(sql: str) -> set[str]:
    """Return the text of each quoted token. If `sql` cannot be tokenized, return the fragments between its quotes."""
    tokens = _tokenize_any_dialect(sql)
    return {token.text for token in tokens if not token.word} if tokens else set(re.split("['\"]", sql))


def list_quoted_tables(sql: str) -> set[str]:
    """Return the text of each quoted token in a FROM clause. `sql` need not parse."""
    names = set()
    is_in_from_clause: dict[int, bool] = {}  # by parenthesis nesting depth
    previous_word = ""
    for token in _tokenize_any_dialect(sql):
        if token.word == "(":
            is_in_from_clause[token.depth + 1] = is_in_from_clause.get(token.depth, False)
        elif token.word in ("FROM", "JOIN") and previous_word != "DISTINCT":
            is_in_from_clause[token.depth] = True
        elif token.word in _FROM_CLAUSE_TERMINATORS:
            is_in_from_clause[token.depth] = False
        elif not token.word and is_in_from_clause.get(token.depth):
            names.add(token.text)
        previous_word = token.word
    return names


def redact_sql(sql: str) -> str:
    """Return `sql` with its secrets masked. A password can occur in any string literal or comment."""
    return _replace_spans(sql, [(start, stop, replacement) for start, stop, replacement in _find_secrets(sql)])


def _register_secrets(sql: str) -> None:
    """Register the secrets in `sql` for redaction, since a database error may quote the query."""
    for start, stop, replacement in _find_secrets(sql):
        if replacement == MASK:
            register_secret(sql[start:stop])
        else:
            register_uri(sql[start:stop])


def _find_secrets(sql: str) -> Iterator[tuple[int, int, str]]:
    """Yield the start, stop and replacement text of each span that contains a secret."""
    tokens = _tokenize_any_dialect(sql)
    spans = [(start, start + len(gap.rstrip())) for start, gap in _iterate_gaps(sql, tokens)]
    last_name = ""
    for token in tokens:
        if not token.word:
            start, stop = _get_unquoted_span(sql, token)
            if token.is_string and is_password_name(last_name):
                yield start, stop, MASK
            else:
                spans.append((start, stop))
        if token.word not in ("=", "=>", ":=", ":"):
            last_name = token.text
    for start, stop in spans:
        text = sql[start:stop]
        if mask_uri(text) != text:
            yield start, stop, mask_uri(text)


def _get_unquoted_span(sql: str, token: Token) -> tuple[int, int]:
    opening = re.match(r"(\$\w*\$)|[\w&]*(.)", sql[token.start : token.stop])
    assert opening
    return token.start + opening.end(), token.stop - len(opening[1] or opening[2])


def quote_text(text: str, quote_character: str = '"') -> str:
    return quote_character + text.replace(quote_character, quote_character * 2) + quote_character


def quote_identifier(name: str, dialect: str) -> str:
    return str(exp.to_identifier(name, quoted=True).sql(_get_dialect(dialect)))


def quote_string(value: str, dialect: str) -> str:
    r"""Return `value` as a string literal. sqlglot's generator is not used, because Spark misreads its \v escape."""
    # Athena's tokenizer also accepts Hive's DDL, but its queries are Trino's.
    if dialect != "athena" and "\\" in _get_dialect(dialect).tokenizer_class.STRING_ESCAPES:
        return f"'{value.translate(_BACKSLASH_ESCAPES)}'"
    # SQL Server converts a literal without N to the database's code page.
    prefix = "N" if dialect == "tsql" and not value.isascii() else ""
    return prefix + quote_text(value, "'")


def quote_table_name(name: str, dialect: str = "duckdb") -> str:
    """Quote a dotted table name. Plain parts stay unquoted, so the database applies its usual case folding."""
    parts = []
    for part in re.findall(r'"(?:[^"]|"")*"|`[^`]*`|\[[^\]]*\]|[^.]+', name):
        if re.fullmatch(r"[A-Za-z_]\w*", part):
            parts.append(part)
        elif re.fullmatch(r'".*"|`.*`|\[.*\]', part):
            parts.append(quote_identifier(part[1:-1].replace(part[-1] * 2, part[-1]), dialect))
        else:
            parts.append(quote_identifier(part, dialect))
    return ".".join(parts)


def add_filter_flag(query: str, where: str | None, flag: str, columns: str = "q.*") -> str:
    """Select `columns` from `query`, plus a 0/1 column `flag` for `where`. The line breaks terminate any comment."""
    if where:
        columns += f", CASE WHEN (\n{where}\n) THEN 1 ELSE 0 END AS {flag}"
    return f"SELECT {columns} FROM (\n{query}\n) q"


def add_filter_flag_for_sql_server(query: str, where: str, flag: str) -> str:
    """Like `add_filter_flag`, for SQL Server, which allows no WITH, OPTION or bare ORDER BY in a derived table."""
    top_level_tokens = [token for token in tokenize_sql(query, "tsql") if token.depth == 0]

    def find_keyword(word: str) -> int | None:
        return next((token.start for token in top_level_tokens if token.word == word), None)

    select_start = find_keyword("SELECT") or 0
    hints_start = find_keyword("OPTION") or len(query)
    # With TOP or OFFSET, ORDER BY selects the rows and is allowed. Otherwise it affects no result and is dropped.
    has_row_limit = find_keyword("TOP") or find_keyword("OFFSET")
    body_stop = hints_start if has_row_limit else find_keyword("ORDER BY") or hints_start
    flagged_query = add_filter_flag(query[select_start:body_stop], where, flag)
    return f"{query[:select_start]}{flagged_query} {query[hints_start:]}".rstrip()
