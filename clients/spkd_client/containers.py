"""Split a file or a pipe into containers that FFmpeg can read to their end, and open them."""

import io
import re
import sys
from collections.abc import Iterator
from typing import TypeAlias

import av
from av.container import InputContainer

from spkd_client.headers import UNKNOWN_SIZE

File: TypeAlias = io.BufferedIOBase | io.RawIOBase

# Self-contained formats only: a playlist would make FFmpeg open other files and URLs.
_FORMATS = "aac,aiff,amr,asf,au,avi,caf,flac,matroska,mov,mp3,nistsphere,ogg,w64,wav,wv"
# The first packet tells all that is needed. By default FFmpeg decodes seconds of audio twice.
_OPTIONS = {"format_whitelist": _FORMATS, "probesize": "32", "analyzeduration": "1"}
# Larger packets decode faster, and two of them show whether the PCM is really DTS.
_WAV_OPTIONS = {"ignore_length": "1", "max_size": "16384", "max_probe_packets": "2"}

_BLOCK_BYTES = 2**15
_LARGE_TAG_BYTES = 2**19  # FFmpeg cannot tell the format of what follows a tag of 1 MB.
ID3_HEADER = re.compile(rb"ID3[\2-\4]\0.[\0-\x7f]{4}", re.DOTALL)
_OGG_FIRST_PAGE = b"OggS\0\2" + bytes(8)
_OGG_LATER_PAGE = re.compile(rb"OggS\0[^\2]|\Z")
_AFTER_WAV_DATA = re.compile(rb"\0?(RIFF|RF64|LIST|id3 |ID3|TAG|APETAGEX)")
_CHUNK_NAME = re.compile(rb"\0?[ -~]{4}")


def open_container(file: File, options: dict[str, str]) -> InputContainer:
    return av.open(file, "r", container_options=_OPTIONS | options)


def id3_size(header: bytes) -> int:
    footer = 10 if header[5] & 0x10 else 0
    return 10 + sum(byte << 7 * place for place, byte in enumerate(header[:5:-1])) + footer


def final_size(file: File) -> int:
    """Read to the end, as a pipe requires, and return the size."""
    while file.read(_BLOCK_BYTES):
        pass
    return file.tell()


class ContainerSplitter:
    """Iterating yields a file object and FFmpeg's options for each container in turn."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        self._file = file
        self._ahead = b""
        self.missing_bytes = 0  # of audio that FFmpeg will never see, where a header is wrong

    def __iter__(self) -> Iterator[tuple[File, dict[str, str]]]:
        tag_bytes = 0
        while ID3_HEADER.match(header := self._peek(10)):
            tag_bytes += self._skip(id3_size(header))
        wav = self._wav, _WAV_OPTIONS
        kinds = {b"OggS": (self._ogg_link, {}), b"RIFF": wav, b"RF64": wav}
        if self._peek(4) in kinds and self._peek(12)[8:] != b"AVI ":
            while self._peek(4) in kinds:
                blocks, options = kinds[self._peek(4)]
                yield (reader := _BlockReader(blocks())), options
                final_size(reader)
        elif self._file.seekable() and tag_bytes < _LARGE_TAG_BYTES:
            self._file.seek(0)
            yield self._file, {}
        else:
            yield _BlockReader(self._blocks()), {}

    def _ogg_link(self) -> Iterator[bytes]:
        """One link of a chained Ogg file. FFmpeg stops where the rate or the channels change."""
        start = next(_OGG_LATER_PAGE.finditer(self._peek(4096))).start()
        while (end := self._ahead.find(_OGG_FIRST_PAGE, start)) < 0 and (
            more := self._file.read1(_BLOCK_BYTES)
        ):
            yield self._read(max(0, len(self._ahead) - len(_OGG_FIRST_PAGE)))
            self._ahead, start = self._ahead + more, 0
        yield self._read(len(self._ahead) if end < 0 else end)

    def _wav(self) -> Iterator[bytes]:
        """A WAV file up to the true end of its samples, for FFmpeg's `ignore_length`.

        A recorder that dies leaves too small a size in the header. With that option alone,
        FFmpeg would play the tags that follow the samples of a complete file as noise.
        """
        yield (header := self._read(12))
        riff_left = int.from_bytes(header[4:8], "little") - 4
        sizes = {}
        if (ds64 := self._peek(24)).startswith(b"ds64"):  # RF64 keeps its sizes here.
            riff_left = int.from_bytes(ds64[8:16], "little") - 4
            sizes[b"data"] = int.from_bytes(ds64[16:], "little")
        while not header.startswith(b"data") and (header := self._read(8)):
            size = sizes.get(header[:4], int.from_bytes(header[4:], "little"))
            left = size if header.startswith(b"data") else size + size % 2
            riff_left -= 8 + left
            yield header
            for block in self._blocks(left):
                left -= len(block)
                yield block
            if self._file.seekable() and header.startswith(b"data") and size < UNKNOWN_SIZE:
                self.missing_bytes += left
        after = self._peek(9)
        if _AFTER_WAV_DATA.match(after) or (riff_left >= 8 and _CHUNK_NAME.match(after)):
            self._skip(0 if after.startswith((b"RIFF", b"RF64")) else riff_left)
        else:
            yield from self._blocks()

    def _peek(self, size: int) -> bytes:
        self._ahead += self._file.read(max(0, size - len(self._ahead)))
        return self._ahead[:size]

    def _read(self, size: int) -> bytes:
        data = self._peek(size)
        self._ahead = self._ahead[size:]
        return data

    def _blocks(self, size: int = sys.maxsize) -> Iterator[bytes]:
        while size > 0 and (
            block := self._read(min(size, len(self._ahead)))
            or self._file.read1(min(size, _BLOCK_BYTES))
        ):
            size -= len(block)
            yield block

    def _skip(self, size: int) -> int:
        return sum(map(len, self._blocks(size)))


class _BlockReader(io.RawIOBase):
    """An iterator of bytes as a file that cannot seek."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._rest = b""
        self._position = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        block = self._rest or next(filter(None, self._blocks), b"")
        data, self._rest = block[:size], block[size:]
        self._position += len(data)
        return data

    def tell(self) -> int:
        return self._position
