"""Fits the network with PyTorch, and hands its weights to the NumPy version."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from spkd.dsp import BLOCK_FRAMES, Floats
from spkd.dsp.speech_network import FRAMES_JOINED, HIDDEN, MELS, SpeechNetwork

_FRAME_UNITS, _BLOCK_UNITS = 48, 96
_BATCH, _STEPS = 48, 9000


def fit(mels: NDArray[np.float16], labels: Floats) -> SpeechNetwork:
    """From (scenes, blocks, frames, MELS), and the share of each block that is speech."""
    torch.manual_seed(0)
    frames = nn.Linear(FRAMES_JOINED * MELS, _FRAME_UNITS)
    block = nn.Linear(BLOCK_FRAMES // FRAMES_JOINED * _FRAME_UNITS, _BLOCK_UNITS)
    gru, output = nn.GRU(_BLOCK_UNITS, HIDDEN, batch_first=True), nn.Linear(HIDDEN, 1)
    weights = list(nn.ModuleList([frames, block, gru, output]).parameters())
    optimiser = torch.optim.AdamW(weights, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 4e-3, total_steps=_STEPS, pct_start=0.1
    )
    for _ in range(_STEPS):
        chosen = torch.randint(len(mels), [_BATCH]).numpy()
        x = torch.from_numpy(mels[chosen]).float()
        x += torch.randn(_BATCH, 1, 1, MELS) * 0.05 + torch.randn(_BATCH, 1, 1, 1) * 0.1
        x = frames(x.reshape(_BATCH, x.shape[1], -1, FRAMES_JOINED * MELS)).relu().flatten(2)
        logits = output(gru(block(x).relu())[0])[..., 0]
        target = torch.from_numpy(labels[chosen] * 2).clamp(max=1)  # Half a block is enough.
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(logits, target).backward()
        nn.utils.clip_grad_norm_(weights, 1)
        optimiser.step()
        schedule.step()
    layers = [
        (frames.weight, frames.bias),
        (block.weight, block.bias),
        (gru.weight_ih_l0, gru.bias_ih_l0),
        (gru.weight_hh_l0, gru.bias_hh_l0),
        (output.weight, output.bias),
    ]
    return SpeechNetwork(*(torch.vstack([w.T, b]).detach().numpy() for w, b in layers))
