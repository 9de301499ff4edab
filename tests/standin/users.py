"""Users and their passwords. As in the community edition, every user has every right."""

import re

from tests.standin import errors
from tests.standin.errors import Refusal

_CHARACTER_CLASSES = ("[A-Z]", "[a-z]", "[0-9]", "[^A-Za-z0-9]")
_PASSWORD = r"[A-Za-z0-9!@#$%^&*()\-_+=\[\]{}:;><?|~,.]+"


def log_in(catalog, user, password):
    if catalog.passwords[_known(catalog, user)] != password:
        raise Refusal(errors.WRONG_PASSWORD, "Authentication failure")


def create_user(session, cursor):
    name = cursor.name(23)
    if name in session.catalog.passwords:
        raise Refusal(errors.USER_EXISTS, "User already exists")
    session.catalog.passwords[name] = _read_password(cursor)


def alter_user(session, cursor):
    name = _known(session.catalog, cursor.name())
    session.catalog.passwords[name] = _read_password(cursor)


def drop_user(session, cursor):
    name = _known(session.catalog, cursor.name())
    cursor.end()
    del session.catalog.passwords[name]


def _known(catalog, user):
    if user not in catalog.passwords:
        raise Refusal(errors.UNKNOWN_USER, "Invalid user")
    return user


def _read_password(cursor):
    cursor.expect("PASS")
    password = cursor.string()
    cursor.end()
    if len(password) < 8:
        raise Refusal(errors.PASSWORD_TOO_SHORT, "Password too short or empty")
    if len(password) > 16:
        raise Refusal(errors.PASSWORD_TOO_LONG, "Name or password too long")
    classes = sum(bool(re.search(pattern, password)) for pattern in _CHARACTER_CLASSES)
    if classes < 3 or not re.fullmatch(_PASSWORD, password):
        raise Refusal(errors.BAD_PASSWORD_FORMAT, "Invalid password format")
    return password
