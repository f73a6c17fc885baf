"""What docs/security.md promises of the shipped units."""

from pathlib import Path

import pytest

SYSTEMD = Path(__file__).parents[2] / "systemd"


def lines(unit):
    return set((SYSTEMD / unit).read_text().splitlines())


@pytest.mark.parametrize("unit", sorted(str(p.relative_to(SYSTEMD)) for p in SYSTEMD.glob("*/*")))
def test_no_unit_lets_its_memory_reach_the_disk(unit):
    assert lines(unit) >= {"LimitCORE=0", "MemorySwapMax=0"}


@pytest.mark.parametrize("unit", ["system/spkd.service", "user/spkd.service"])
def test_a_daemon_that_hangs_or_swells_is_restarted(unit):
    assert lines(unit) >= {"WatchdogSec=30", "MemoryMax=75%", "Restart=on-failure"}


def test_the_sound_driver_is_there_before_its_devices_are_allowed():
    driver = {"Wants=modprobe@snd.service", "After=modprobe@snd.service"}
    assert lines("system/spkd.service") >= {"DeviceAllow=char-alsa rw", *driver}
