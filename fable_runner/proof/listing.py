"""A list of files in the form that `git ls-files --stage -v` prints: `H <mode> <hash> 0<tab><path>`."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping

Listing = list[bytes]  # an entry for each file, in the order of their paths
Changes = dict[bytes, bytes | None]  # each path's "mode hash", or None to leave it out
Modes = dict[bytes, bytes]  # the mode that Git gives each path, or ASK_THE_DISK
Masks = Mapping[bytes, bool]  # whether a path, with all below it, is hidden; the nearest one above a file decides

ASK_THE_DISK = b""
PLAIN_FILE = b"100644"
EXECUTABLE = b"100755"
SYMLINK = b"120000"
SUBMODULE = b"160000"
DELETED = b"000000"


def path_of(entry: bytes) -> bytes:
    return entry.partition(b"\t")[2]


def content_of(entry: bytes) -> bytes:
    """Its "mode hash"."""
    return entry.partition(b"\t")[0][len(b"H ") : -len(b" 0")]


def content_at(listing: Listing, path: bytes) -> bytes:
    """Empty if the path is not listed."""
    place = bisect_left(listing, path, key=path_of)
    if place < len(listing) and path_of(listing[place]) == path:
        return content_of(listing[place])
    return b""


def links_in(listing: Listing) -> list[bytes]:
    # Comparing is faster than `startswith`, and only a link's mode lies between these two.
    return [path_of(entry) for entry in listing if b"H 12" < entry < b"H 13"]


def relative_to(listing: Listing, folder: bytes) -> Listing:
    start = b"\t%s/" % folder
    return [entry.replace(start, b"\t", 1) for entry in listing]


def entries_in(listing: Listing, folder: bytes) -> Listing:
    start = bisect_left(listing, folder + b"/", key=path_of)
    end = bisect_left(listing, folder + b"0", key=path_of)  # "0" is the character after "/"
    return listing[start:end]


def without_the_masked(listing: Listing, masks: Masks) -> Listing:
    hidden: dict[bytes, bool] = {}
    for mask, is_hidden in sorted(masks.items()):  # a folder comes before what is in it
        hidden |= dict.fromkeys([mask, *map(path_of, entries_in(listing, mask))], is_hidden)
    return with_changes(listing, {path: None for path, is_hidden in hidden.items() if is_hidden})


def with_changes(listing: Listing, changes: Changes) -> Listing:
    """It bisects, because a listing is long and its changes are few."""
    changed: Listing = []
    reached = 0
    for path, content in sorted(changes.items()):
        start = bisect_left(listing, path, reached, key=path_of)
        changed += listing[reached:start]
        # A file with a merge conflict has several entries.
        reached = bisect_right(listing, path, start, key=path_of)
        if content:
            changed.append(b"H %s 0\t%s" % (content, path))
    return changed + listing[reached:]
