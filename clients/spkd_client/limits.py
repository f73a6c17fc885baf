"""What the daemon accepts. Each limit lies well above what real senders need."""

# 131 s of 16 kHz mono s16le, or 10 s of 48 kHz stereo f32le: an utterance fits in one message.
MAX_MESSAGE_BYTES = 4 * 2**20
# From the telephone to the studio.
MIN_RATE = 8_000
MAX_RATE = 192_000
# The largest microphone arrays have 64 capsules.
MAX_CHANNELS = 64
# Beyond this a float no longer holds a sample count exactly; it is 1,486 years at 192 kHz.
MAX_OFFSET = 2**53
MAX_STREAM_NAME = 64
# Four times what one core holds with the cheapest engine.
MAX_STREAMS = 4096
# On each socket: one for every stream, and room for peers that are reconnecting.
MAX_CONNECTIONS = 5000
# A stream that sends nothing for this long has ended, and its name is free.
STREAM_TIMEOUT_S = 3.0
# Audio that is this late, from the network or from the daemon's backlog, is no longer live.
MAX_DELAY_S = 2.0
# An enrolment travels as one control request: this is 35 minutes of speech.
MAX_REQUEST_BYTES = 64 * 2**20
