"""The words of TDengine's SQL, and a cursor over them."""

import re

from tests.standin import errors
from tests.standin.errors import Refusal

STRING = r"""'(?:[^'\\\0]++|\\[^\0]|'')*+'|"(?:[^"\\\0]++|\\[^\0]|"")*+\""""
NAME = r"`(?:[^`\0]++|``)*+`|[A-Za-z_][A-Za-z0-9_]*+"
NUMBER = r"[-+]?(?:[0-9]++(?:\.[0-9]++)?|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"

_TOKEN = re.compile(rf"{STRING}|{NAME}|{NUMBER}[a-z]?|<=|>=|<>|!=|\S")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "%": "\\%", "_": "\\_", "x": "\\x"}
_ESCAPE = {quote: re.compile(rf"\\(.)|{quote}({quote})", re.DOTALL) for quote in "'\""}
# Of the server's reserved words, those that someone might take for a name.
_RESERVED = re.compile(
    "and|as|by|comment|count|database|duration|end|file|from|group|in|index|interval|is|keep|key"
    "|level|like|limit|mode|not|null|offset|or|order|partition|pass|port|position|precision"
    "|range|replica|select|session|stable|start|state|table|tag|tags|timestamp|topic|user|using"
    "|value|values|vgroups|wal_fsync_period|wal_level|where|buffer|cachemodel"
)


def is_string(token):
    return len(token) > 1 and token[0] in "'\""


def text_of(literal):
    quote, body = literal[0], literal[1:-1]
    if "\\" in body or quote in body:
        return _ESCAPE[quote].sub(lambda m: m[2] or _ESCAPES.get(m[1], m[1]), body)
    return body


def name_of(token, longest=192):
    if token[0] == "`":
        name = token[1:-1].replace("``", "`")
    elif _RESERVED.fullmatch(name := token.lower()):
        raise Refusal(errors.SYNTAX, f'syntax error near "{name}"')
    if not name:
        raise Refusal(errors.BAD_NAME, "Invalid identifier name: invalid table name")
    if "." in name:
        raise Refusal(errors.BAD_NAME, "The table name cannot contain '.'")
    if len(name.encode()) > longest:
        raise Refusal(errors.INVALID_OPERATION, "name too long")
    return name


class Cursor:
    def __init__(self, sql):
        self._tokens = _TOKEN.findall(sql.rstrip().removesuffix(";"))
        self.position = 0

    def peek(self, ahead=0):
        at = self.position + ahead
        return self._tokens[at] if at < len(self._tokens) else ""

    def text_since(self, position):
        return "".join(self._tokens[position : self.position]).lower()

    def take(self, pattern=r"(?s).+"):
        """The next token, which must match `pattern`."""
        token = self.peek()
        if not re.fullmatch(pattern, token, re.IGNORECASE):
            raise self.refusal()
        self.position += 1
        return token

    def accept(self, phrase):
        """Step over these words if they come next."""
        words = phrase.split()
        found = all(self.peek(ahead).upper() == word for ahead, word in enumerate(words))
        self.position += len(words) * found
        return found

    def expect(self, phrase):
        if not self.accept(phrase):
            raise self.refusal()

    def name(self, longest=192):
        token = self.take(NAME)
        try:
            return name_of(token, longest)
        except Refusal as refusal:
            if refusal.code == errors.INVALID_OPERATION:
                refusal.code = errors.BAD_NAME
            raise

    def table(self):
        """`(database or None, table)`."""
        first = self.name()
        return (first, self.name()) if self.accept(".") else (None, first)

    def integer(self):
        return int(self.take("[0-9]+"))

    def string(self):
        return text_of(self.take(f"(?s){STRING}"))

    def several(self, read):
        items = [read()]
        while self.accept(","):
            items.append(read())
        return items

    def bracketed(self, read):
        self.expect("(")
        items = self.several(read)
        self.expect(")")
        return items

    def end(self):
        if self.peek():
            raise self.refusal()

    def refusal(self):
        near = " ".join(self._tokens[self.position :])[:63]
        return Refusal(errors.SYNTAX, f'syntax error near "{near}" (or unknown to the stand-in)')
