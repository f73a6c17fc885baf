"""Compare a file's size with the size that its headers declare, which FFmpeg does not report."""

import io
import re

UNKNOWN_SIZE = 0x7F000000  # A program that writes to a pipe declares about 2 or 4 GiB.
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_CAF_CHUNK = re.compile(rb"[ -~]{4}.{8}", re.DOTALL)


def missing_bytes(file: io.BufferedIOBase, demuxed_bytes: int) -> int:
    """How much was cut off the end, or else lies unread beyond the declared end."""
    size = file.seek(0, io.SEEK_END)
    declared = _declared_size(file, size)
    if declared > size:
        return declared - size if declared < UNKNOWN_SIZE else 0
    return size - max(declared, demuxed_bytes)


def _declared_size(file: io.BufferedIOBase, size: int) -> int:
    head = _read(file, 0, 4096)
    if head.startswith(b"FORM"):  # AIFF
        return 8 + int.from_bytes(head[4:8], "big")
    if head.startswith(b"RIFF"):  # AVI, which goes on in further chunks after its first gigabyte
        return max(size, 8 + int.from_bytes(head[4:8], "little"))
    if head.startswith(b"riff"):  # Wave64
        return int.from_bytes(head[16:24], "little")
    if head.startswith(b"caff"):
        return _end_of_caf(file)
    if head.startswith(b"ftyp", 4):
        return _end_of_movie(file, size)
    if (start := head.find(_ASF_FILE_PROPERTIES)) > 0:
        return int.from_bytes(head[start + 40 : start + 48], "little") or size
    return size


def _end_of_caf(file: io.BufferedIOBase) -> int:
    end = 8
    while _CAF_CHUNK.match(header := _read(file, end, 12)):
        end += 12 + int.from_bytes(header[4:], "big")
    return end


def _end_of_movie(file: io.BufferedIOBase, size: int) -> int:
    """Where a second file was joined on. Anything else after the last box may be metadata."""
    end = 0
    while box_size := int.from_bytes((header := _read(file, end, 16))[:4], "big"):
        if end and header.startswith(b"ftyp", 4):
            return end
        end += max(8, int.from_bytes(header[8:], "big") if box_size == 1 else box_size)
    return size


def _read(file: io.BufferedIOBase, start: int, size: int) -> bytes:
    file.seek(min(start, file.seek(0, io.SEEK_END)))
    return file.read(size)
