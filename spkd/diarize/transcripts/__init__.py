"""Put speakers on a transcript that another program made."""

import json
import re
from pathlib import Path

from spkd.diarize.transcripts.base import Transcript
from spkd.diarize.transcripts.subtitles import SubRip, WebVtt
from spkd.diarize.transcripts.whisper import WhisperJson
from spkd_client.errors import SpkdError

__all__ = ["Transcript", "read_transcript"]


def read_transcript(path: Path) -> Transcript:
    """The content decides the format, not the extension."""
    try:
        data = path.read_bytes()
        # It knows UTF-8 and UTF-16 by their marks. whisper.cpp cuts characters between tokens.
        text = data.decode(json.detect_encoding(data), "surrogateescape")
        text = re.sub(r"\r+\n|\r", "\n", text).strip()
        if not text:
            raise ValueError("it is empty")
        kind = WhisperJson if text.startswith(("{", "[")) else SubRip
        transcript = WebVtt(text) if text.startswith("WEBVTT") else kind(text)
        ("".join(cue.text for cue in transcript.cues) if kind is WhisperJson else text).encode()
    except OSError as error:
        raise SpkdError(f"cannot read {path}: {error.strerror}; check the path") from error
    except UnicodeError as error:
        raise SpkdError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (ValueError, OverflowError, RecursionError) as error:
        raise SpkdError(
            f"{path} is not a transcript that spkd reads: {error}; use SRT, WebVTT, or the JSON "
            "of Whisper, faster-whisper or whisper.cpp"
        ) from error
    return transcript
