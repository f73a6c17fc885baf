"""`spkd` with a core that is slow, or that hangs.

It gets through $CAPACITY seconds of audio in a second, and none while `hang` is in its home.
"""

import os
import sys
import time
from pathlib import Path

COMMAND = (sys.executable, __file__)

if __name__ == "__main__":
    import spkd.cli
    from spkd.daemon.worker import Worker

    process = Worker.process

    def hindered(worker, batch):
        while Path(os.environ["SPKD_HOME"], "hang").exists():
            time.sleep(0.02)
        audio_s = sum(chunk.frames / run.rate for run, chunk in batch if chunk)
        time.sleep(audio_s / float(os.environ.get("CAPACITY", "inf")))
        return process(worker, batch)

    Worker.process = hindered
    spkd.cli.main()
