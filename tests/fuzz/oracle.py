"""Reads rendered SQL back, and fails unless it holds just the rows that it was made from.

The lexer is the stand-in's. It shares no code with the renderer, and its own tests hold it to
answers recorded from a real server.
"""

from history_writer.stores import sql
from tests.standin.tokens import NUMBER, Cursor, is_string


def check_rows(rows):
    """Both forms of INSERT."""
    filled = rows.tags | rows.columns
    cursor = Cursor(sql.through_super_table(rows))
    assert cursor.name() == rows.target.table.name
    assert cursor.bracketed(cursor.name) == ["tbname", *(column.name for column in filled)]
    cursor.expect("VALUES")
    for child, *values in zip(rows.children, *_as_stored(filled), strict=True):
        assert _tuple(cursor, [None, *filled]) == [child, *values]
    cursor.end()

    cursor, found = Cursor(sql.into_children(rows)), []
    while cursor.peek():
        child = cursor.name()
        cursor.expect("VALUES")
        while cursor.peek() == "(":
            found.append((child, *_tuple(cursor, rows.columns)))
    wanted = zip(rows.children, *_as_stored(rows.columns), strict=True)
    assert sorted(found, key=_child) == sorted(wanted, key=_child)


def check_literal(column, text):
    cursor = Cursor(f"({sql.literal(column, text)})")
    assert _tuple(cursor, [column]) == [text]
    cursor.end()


def _child(row):
    return row[0]


def _as_stored(filled):
    for column, values in filled.items():
        binary = column.type == "VARBINARY"
        yield [each.encode() if binary and isinstance(each, str) else each for each in values]


def _tuple(cursor, columns):
    remaining = iter(columns)
    return cursor.bracketed(lambda: _value(cursor, next(remaining)))


def _value(cursor, column):
    if is_string(cursor.peek()):
        text = cursor.string()
        if column and column.type == "VARBINARY":
            assert text.startswith("\\x")
            return bytes.fromhex(text[2:])
        if column:
            assert len(text if column.type == "NCHAR" else text.encode()) <= column.width
        return text
    for word, value in (("NULL", None), ("TRUE", True), ("FALSE", False)):
        if cursor.accept(word):
            return value
    number = cursor.take(NUMBER)
    return int(number) if number.lstrip("-").isdecimal() else float(number)
