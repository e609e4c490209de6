"""Reads one value from a JSON record without parsing it."""


def peek(record: bytes, key: bytes) -> str:
    """The first string, number or constant under `key` in a JSON record, or "".

    Importing `json` would double the time of the hooks that run on every command. A quote inside a JSON string
    is escaped, so a quoted name before a colon is always a key.
    """
    quoted = b'"%s"' % key
    at = record.find(quoted)
    while at >= 0:
        at += len(quoted)
        after = record[at : at + 64].lstrip()
        if after.startswith(b":"):
            if after[1:].lstrip().startswith(b'"'):
                return _string(record, record.index(b'"', at) + 1)
            return after[1:].replace(b"}", b",").partition(b",")[0].strip().decode().replace("null", "")
        at = record.find(quoted, at)
    return ""


def _string(record: bytes, start: int) -> str:
    written = record[start : record.index(b'"', start)]
    if b"\\" not in written:
        return written.decode(errors="replace")
    # JSON's escapes are Python's, but for "\/" and surrogate pairs.
    rest = record[start:].replace(b"\\\\", b"\\x5c").replace(b'\\"', b"\\x22").replace(b"\\/", b"/")
    text = (
        rest[: rest.index(b'"')].decode(errors="replace").encode("ascii", "backslashreplace").decode("unicode_escape")
    )
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
