"""Signal processing. Audio is mono float32 at RATE, and moves in blocks of 100 ms."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

RATE = 16000
HOP = 160  # samples from one frame to the next
BLOCK_FRAMES = 10
BLOCK = HOP * BLOCK_FRAMES
FRAME_S = HOP / RATE
