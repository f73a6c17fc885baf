"""Make the clips in this folder. Needs `pip install piper-tts huggingface-hub av`."""

import os
from pathlib import Path

MODELS = {
    "linda": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "john": "en/en_US/john/medium/en_US-john-medium.onnx",
    "cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}

ENROLMENT = {
    "linda": """The ferry leaves the harbour at seven, just as the bakery puts out its first loaves.
        I usually choose a seat by the window and watch the gulls follow us past the lighthouse.
        On foggy mornings you can hear the bell long before you see the shore.
        By the time we dock, my coffee is cold and the crossword is only half finished.""",
    "john": """My workshop is a narrow shed behind the garage, with a bench along one wall.
        Last winter I repaired a pair of oak chairs there, and a clock that had stopped years ago.
        Measuring takes much longer than cutting, though nobody enjoys hearing that.
        When the glue is dry, I sweep up the shavings and switch off the radio.""",
    "cori": """The path climbs through a beech wood and comes out suddenly on the open moor.
        From the ridge you can usually count five villages, and the river joining them together.
        We always pack a flask of soup, a torch, and rather too much chocolate.
        If the weather changes, there is a shepherd's hut just beyond the second gate.""",
}

CONVERSATION = {
    "linda": [
        "Good morning. Shall we decide what to plant in the garden this year?",
        "I was thinking of tomatoes along the wall, where the sun stays longest.",
        "That would be very kind. We never have enough room for seedlings.",
        "Then let us draw a plan before anybody picks up a spade.",
        "Saturday suits me, as long as the rain holds off until evening.",
        "I will make a list tonight, and order the seeds after breakfast.",
    ],
    "john": [
        "Anything but cabbage, please. The pigeons ate every leaf last summer.",
        "Tomatoes need a lot of water, so I had better mend the barrel first.",
        "There are some old windows in the cellar that would make a fine cold frame.",
        "I measured the beds yesterday, and they are wider than we thought.",
        "The forecast promises a dry weekend with a light wind from the south.",
        "Remember to add string and labels, because we ran out of both.",
    ],
    "cori": [
        "Sorry to interrupt. I live next door, and I have a greenhouse to spare.",
        "You are welcome to borrow the wheelbarrow too, although it squeaks.",
        "Beans do wonderfully in this soil, provided that you sow them late.",
        "My grandmother grew sweet peas on that very fence for thirty years.",
        "I could come round at about ten and bring something for lunch.",
        "Do knock loudly, as the doorbell has not worked since the spring.",
    ],
}


def main() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import av
    import numpy as np
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    for name, model in MODELS.items():
        files = [hf_hub_download("rhasspy/piper-voices", model + end) for end in ("", ".json")]
        voice = PiperVoice.load(*files)
        rate = voice.config.sample_rate
        pause = np.zeros(rate // 5, np.float32)
        for label, text in [("enrolment", ENROLMENT[name]), *enumerate(CONVERSATION[name], 1)]:
            parts = [pause]
            for sentence in voice.synthesize(" ".join(text.split())):
                parts += [0.5 * sentence.audio_float_array, pause]
            frame = av.AudioFrame.from_ndarray(np.concatenate(parts)[None], "flt", "mono")
            frame.sample_rate = rate
            with av.open(Path(__file__).with_name(f"{name}-{label}.opus"), "w") as clip:
                stream = clip.add_stream("libopus", 48000, layout="mono", bit_rate=32000)
                clip.mux([*stream.encode(frame), *stream.encode(None)])


if __name__ == "__main__":
    main()
