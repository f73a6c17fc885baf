"""Decode every audio track of one container, and measure what cannot be decoded."""

import io
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from spkd_client.channels import Samples
from spkd_client.containers import ID3_HEADER, File, final_size, id3_size
from spkd_client.errors import LostAudioWarning, SpkdError, UnusedTrackWarning
from spkd_client.headers import missing_bytes
from spkd_client.limits import MAX_RATE, MIN_RATE
from spkd_client.track import Track

_INTERLEAVE_S = 30  # How long the other tracks wait for one that has no packets.
_ROUNDING_S = 0.5  # An intact file may claim this much more than it holds.
_PADDING_S = 0.2  # Its padding, if taken for audio, comes to less than this.
_OVERHEAD_BYTES = 512  # The most between two packets of an intact file, indexes apart.
_MAX_RETRIES = 5000  # A demuxer that looks for its next packet may move only 32 bytes a try.


class Decoder:
    """Iterating yields up to a second of each track, at `rate` or else at the first frame's."""

    def __init__(self, container: InputContainer, file: File, path: Path, rate: int) -> None:
        self.rate = rate
        self._container, self._file, self._path = container, file, path
        self._origin_s = (container.start_time or 0) / av.time_base
        self._format = container.format.name.split(",")[0]
        # FFmpeg scales an AVI file's duration by its size, so a piped one can seem hours long.
        is_exact = container.duration_estimation_method == "stream" and self._format != "avi"
        self._claimed_s = (container.duration or 0) / av.time_base if is_exact else 0
        may_pause = self._format in ("matroska", "mov", "ogg")
        self._tracks: dict[int, Track] = {}
        for stream in container.streams.audio:
            if codec := stream.codec_context:
                codec.thread_count = 1  # Starting threads costs more than a short file does.
                self._tracks[stream.index] = Track(codec.channels or 1, self._claimed_s, may_pause)
        self._cut_off_s = 0.0
        self._good_bytes = self._bad_bytes = 0
        self._tag_end = 0  # of the last tag among the packets

    def lost_s(self, more_bad_bytes: int = 0) -> float:
        """The loss so far: by the timestamps, unless the undecoded bytes suggest much more."""
        tracks = self._tracks.values()
        timed_s = max(track.lost_s for track in tracks)
        timed_s += self._cut_off_s if self._cut_off_s > _ROUNDING_S else 0
        seconds_per_byte = max(track.decoded_s for track in tracks) / (self._good_bytes or 1)
        estimated_s = (self._bad_bytes + more_bad_bytes) * seconds_per_byte
        return estimated_s if estimated_s > 1.25 * timed_s + _PADDING_S else timed_s

    def __iter__(self) -> Iterator[list[Samples]]:
        tracks, position = self._tracks.values(), 0
        other_ends: dict[int, int] = {}  # A video may outlast its sound.
        for packet in self._demux():
            if (track := self._tracks.get(packet.stream_index)) is None:
                end = (packet.pts or 0) + (packet.duration or 0)
                other_ends[packet.stream_index] = max(end, other_ends.get(packet.stream_index, 0))
                continue
            self._decode(packet, track)
            while track.converted >= (end := position + self.rate) > 0 and (
                all(each.converted >= end for each in tracks)
                or track.converted >= position + _INTERLEAVE_S * self.rate
            ):
                yield [each.take(position, end) for each in tracks]
                position = end
        for track in tracks:
            track.flush()
        end_s = max(track.end_s for track in tracks) + max(0, self._origin_s)
        for index, end in other_ends.items():
            end_s = max(end_s, float(end * (self._container.streams[index].time_base or 0)))
        self._cut_off_s = self._claimed_s - end_s
        self._report_unknown_tracks(end_s)
        last = max(track.converted for track in tracks)
        for start in range(position, last, self.rate or 1):
            yield [track.take(start, min(start + self.rate, last)) for track in tracks]

    def _demux(self) -> Iterator[av.Packet[Any]]:
        """Every packet that can be found, going on after damage as a player does."""
        skips_silently = self._format in ("aac", "matroska", "ogg")
        # Elsewhere skipped bytes may be an index or a picture, so only a gap proves a loss.
        holds_only_audio = self._format != "matroska" and len(self._container.streams) == 1
        end = retries = failed_at = 0
        while retries < _MAX_RETRIES:
            try:
                for packet in self._container.demux():
                    if (start := packet.pos) is not None:
                        if retries or (skips_silently and end and start - end > _OVERHEAD_BYTES):
                            self._mark_damage(start - end if holds_only_audio else 0)
                        elif self._format == "ogg" and not end and holds_only_audio:
                            self._check_ogg_start(start)
                        end, retries = (start if start > end else end) + packet.size, 0
                    self._good_bytes += packet.size
                    yield packet
                break
            except av.FFmpegError:
                retries = retries + 1 if self._file.tell() == failed_at else 1
                failed_at = self._file.tell()
        if retries or (skips_silently and not self._claimed_s):
            self._mark_damage(final_size(self._file) - end - _OVERHEAD_BYTES)
        elif isinstance(self._file, io.BufferedIOBase):  # Only a whole file can seek.
            self._bad_bytes += missing_bytes(self._file, end)

    def _report_unknown_tracks(self, length_s: float) -> None:
        """Only the track that a player plays is a loss. Phones add another in a spatial format."""
        for number, stream in enumerate(self._container.streams.audio, 1):
            if stream.index not in self._tracks:
                is_played = Disposition.default in stream.disposition
                warnings.warn(
                    f"{self._path}: the codec of audio track {number} is not supported, "
                    f"so about {length_s:.1f} s could not be decoded; the other tracks are used",
                    LostAudioWarning if is_played else UnusedTrackWarning,
                    stacklevel=1,
                )

    def _check_ogg_start(self, first_packet_at: int) -> None:
        """Without its first pages, a file looks like a capture of a broadcast, but for the junk."""
        (stream,) = self._container.streams.audio
        setup = stream.codec_context and stream.codec_context.extradata
        headers = len(setup or b"") + len(str(stream.metadata))
        if (junk := first_packet_at - headers) > 2 * _OVERHEAD_BYTES:
            self._mark_damage(junk if self._origin_s > _ROUNDING_S else 0)

    def _decode(self, packet: av.Packet[Any], track: Track) -> None:
        try:
            frames = packet.decode()
        except av.FFmpegError:
            self._good_bytes -= packet.size
            if not self._is_tag(packet):
                self._mark_damage(packet.size)
            return
        for frame in frames:
            if not MIN_RATE <= (rate := frame.sample_rate) <= MAX_RATE:
                if track.decoded_s:  # Damage can pass for a header.
                    self._mark_damage(packet.size)
                    return
                raise SpkdError(
                    f"{self._path} is sampled at {rate} Hz; "
                    f"convert it to {MIN_RATE} to {MAX_RATE} Hz"
                )
            self.rate = self.rate or rate
            # FFmpeg counts time for the tags that it took for packets.
            time_s = 0 if self._tag_end else (frame.time or 0) - self._origin_s
            track.add(frame, time_s, self.rate)

    def _is_tag(self, packet: av.Packet[Any]) -> bool:
        """The tags between joined MP3 files, or after one, fail to decode but are no loss."""
        start, data = packet.pos or 0, bytes(packet)
        if header := ID3_HEADER.search(data):
            self._tag_end = start + header.start() + id3_size(header[0])
        elif b"APETAGEX" in data:
            self._tag_end = sys.maxsize
        return start < self._tag_end

    def _mark_damage(self, size: int) -> None:
        self._bad_bytes += max(0, size)
        for track in self._tracks.values():
            track.mark_damage()
