"""Classify a database error as an InputError (exit code 2) or a RunError of the server or network (exit code 1)."""

import re

from rocaudit.errors import InputError, RocauditError, RunError

# The SQLSTATE classes that mean that the query, its data or the login is wrong.
_INPUT_ERROR_SQLSTATES = ("07", "0A", "21", "22", "23", "25006", "28", "2F", "3D", "3F", "42", "P0")
# libpq gives no SQLSTATE for a connection failure. Any message that does not match is a server error.
_LOGIN_ERROR_PATTERN = re.compile(
    r"authentication failed|no password supplied|does not exist|pg_hba\.conf|permission denied for"
    r"|not permitted to log in|invalid .*(URI|token|option|value|port)|in URI"
)
# MySQL uses one SQLSTATE for both server and user errors, so its error numbers are used instead.
_MYSQL_DISK_OR_MEMORY = {3, 5, 1004, 1005, 1021, 1026, 1030, 1037, 1038, 1041, 1114, 1135}
_MYSQL_TOO_BUSY = {1040, 1129, 1203, 1205, 1213, 1226}
_MYSQL_INTERRUPTED = {1053, 1317, 1927, 1969, 3024, 4031, *range(1152, 1162)}
_MYSQL_CLIENT = range(2000, 3000)


def classify_sqlstate(state: str) -> type[RocauditError]:
    return InputError if state.startswith(_INPUT_ERROR_SQLSTATES) else RunError


def classify_postgres_login_error(message: str) -> type[RocauditError]:
    return InputError if _LOGIN_ERROR_PATTERN.search(message) else RunError


def classify_mysql_error(number: int) -> type[RocauditError]:
    is_server_error = number in _MYSQL_DISK_OR_MEMORY | _MYSQL_TOO_BUSY | _MYSQL_INTERRUPTED
    return RunError if is_server_error or number in _MYSQL_CLIENT or number <= 0 else InputError
