"""The pieces that `schema` is written in. Each turns a value into what JSON can hold, and back."""

from collections.abc import Callable
from typing import Any


class Codec:
    def __init__(self, encode: Callable[[Any], Any], decode: Callable[[Any], Any]) -> None:
        self.encode = encode
        self.decode = decode


def converted(decode: Callable[[Any], Any]) -> Codec:
    """For a value that JSON can hold as it is. `decode` raises ValueError for one that makes no sense."""
    return Codec(lambda value: value, decode)


def optional(codec: Codec) -> Codec:
    return Codec(
        lambda value: None if value is None else codec.encode(value),
        lambda stored: None if stored is None else codec.decode(stored),
    )


def many(codec: Codec) -> Codec:
    return Codec(lambda values: list(map(codec.encode, values)), lambda stored: tuple(map(codec.decode, stored)))


def by_name(codec: Codec) -> Codec:
    return Codec(
        lambda values: {name: codec.encode(value) for name, value in values.items()},
        lambda stored: {name: codec.decode(each) for name, each in stored.items()},
    )


class Record(Codec):
    """A named tuple as an object. `keys` has a stored name for each field, in order; `codecs` are for some of them."""

    def __init__(self, kind: Any, keys: str = "", /, **codecs: Codec) -> None:
        super().__init__(self._encode, self._decode)
        self.kind = kind
        self._keys = keys.split()
        # A field with a default may be missing from what was stored before it was added.
        named = zip(self._keys, kind._fields, strict=True)
        self._defaults = {key: kind._field_defaults[field] for key, field in named if field in kind._field_defaults}
        self._codecs = [(key, self._keys.index(key), codec) for key, codec in codecs.items()]

    def _encode(self, value: tuple[Any, ...]) -> dict[str, Any]:
        stored = dict(zip(self._keys, value, strict=True))
        for key, position, codec in self._codecs:
            stored[key] = codec.encode(value[position])
        return stored

    def _decode(self, stored: dict[str, Any]) -> Any:
        fields = [stored[key] if key in stored else self._defaults[key] for key in self._keys]
        for key, position, codec in self._codecs:
            if key in stored:
                fields[position] = codec.decode(stored[key])
        return self.kind(*fields)
