"""Answers the import system's questions about an install from one file, its import index.

Installed as _stackyard_index.py, for Python 3.4 and newer. Python's own finders and loaders still
do all the work: only their `stat`, `listdir` and reading of bytecode come here. Whatever the index
does not cover, or has in a damaged form, goes to the file system.

locked/import_index.py writes the file, and describes it.
"""

import errno
import marshal
import os
import sys

from _stackyard_startup import PREFIX, SITE_PACKAGES, ImportWatcher

HEADER_BYTES = 32


class Index:
    def __init__(self, crc32):
        self.crc32 = crc32
        self.descriptor = os.open(os.path.join(PREFIX, "libexec/import-index"), os.O_RDONLY)
        header = os.pread(self.descriptor, HEADER_BYTES, 0)
        place = [int.from_bytes(header[start : start + 8], "big") for start in (0, 8, 16)]
        self.stamp, self.places = marshal.loads(self.read(place))
        self.folders = {}

    def read(self, place):
        """Return a part of the index, or None. A program may even have closed our descriptor."""
        offset, length, checksum = place
        try:
            data = os.pread(self.descriptor, min(length, 1 << 28), offset)
        except (OSError, OverflowError):
            return None
        return data if self.crc32(data) == checksum else None

    def folder(self, path):
        """Return a folder's entries by name, or None if the index cannot tell."""
        if path not in self.folders:
            place = path.startswith(PREFIX) and self.places.get(path[len(PREFIX) :])
            if not place:
                return None
            data = self.read(place)
            self.folders[path] = data and marshal.loads(data)
        return self.folders[path]

    def stat(self, path, **options):
        if isinstance(path, str) and not options:
            parent, _, name = path.rpartition("/")
            entries = self.folder(parent)
            if entries and name not in ("", ".", ".."):
                if name not in entries:
                    raise FileNotFoundError(errno.ENOENT, "No such file or directory", path)
                if entries[name]:
                    mode, size, time = entries[name]
                    return os.stat_result((mode, 0, 0, 1, 0, 0, size, time, time, time))
        return os.stat(path, **options)

    def listdir(self, path):
        entries = isinstance(path, str) and self.folder(path)
        return list(entries) if entries else os.listdir(path)

    def bytecode(self, path):
        parent, _, name = path.rpartition("/")
        if not parent.endswith("/__pycache__"):
            return None
        # Under a key of its own, because the owner's Python may add files to that folder.
        place = (self.folder(parent + "/") or {}).get(name)
        return place and self.read(place)

    def stand_in_for(self, module):
        """Copy `os` or `posix`, with our two functions in place of the real ones."""
        copy = type(sys)(module.__name__)
        vars(copy).update(vars(module), stat=self.stat, listdir=self.listdir)
        return copy


def use_index():
    if os.environ.get("STACKYARD_IMPORT_INDEX") == "0":
        return
    try:
        from zlib import crc32

        index = Index(crc32)
    except (ImportError, OSError, EOFError, TypeError):
        return
    # A Spack view or a copy has a site-packages that the index has not seen.
    if index.stamp != int(os.stat(SITE_PACKAGES).st_mtime):
        os.close(index.descriptor)
        return
    machinery = sys.modules.get("_frozen_importlib_external") or sys.modules["_frozen_importlib"]
    machinery._os = index.stand_in_for(machinery._os)
    from_disk = machinery.SourceFileLoader.get_data

    def get_data(self, path):
        return (isinstance(path, str) and index.bytecode(path)) or from_disk(self, path)

    machinery.SourceFileLoader.get_data = get_data

    # For each line of each stack that a package records, linecache asks whether its file changed.
    def load_linecache(name, load):
        load()
        if hasattr(sys.modules[name], "os"):
            sys.modules[name].os = index.stand_in_for(os)

    sys.meta_path.insert(0, ImportWatcher(("linecache",), load_linecache))
