"""`spkd status`, `reload`, `pause` and `resume`"""

import time
from collections.abc import Iterator
from datetime import timedelta

import click

from spkd.cli.progress import progress_bar
from spkd_client.cli.program import echo_json, examples, json_option, remark, say
from spkd_client.control import Control
from spkd_client.labels import speaker_label
from spkd_client.messages import Fields


@click.command(epilog=examples("spkd status", "spkd status --json | jq .streams"))
@json_option
def status(as_json: bool) -> None:
    """Show the daemon's health and its streams."""
    report = Control().status()
    if as_json:
        echo_json(report)
    else:
        for line in [*_health(report), "", *_streams(report["streams"])]:
            say(line)


@click.command(epilog=examples("spkd reload"))
def reload() -> None:
    """Make the daemon read its voices, keys and settings again.

    No audio is dropped, and if anything is wrong the daemon goes on as it was.
    """
    with progress_bar("Building voiceprints") as progress:
        outcome = Control().reload(lambda step: progress(step["done"], step["total"]))
    say(f"Reloaded: {outcome['speakers']} enrolled, engine {outcome['engine']}.")
    if outcome["needs_restart"]:
        remark(f"Restart the daemon to change {', '.join(outcome['needs_restart'])}.")


@click.command(epilog=examples("spkd pause"))
def pause() -> None:
    """Close the microphone and discard the audio of nodes.

    The daemon stays paused until `spkd resume`, even if it is restarted.
    """
    Control().pause()
    say("Paused: nothing is heard until `spkd resume`.")


@click.command(epilog=examples("spkd resume"))
def resume() -> None:
    """Listen again after `spkd pause`."""
    Control().resume()
    say("Listening again.")


def _health(report: Fields) -> Iterator[str]:
    uptime = timedelta(seconds=max(0, round(time.time() - report["started"])))
    state = "PAUSED" if report["paused"] else "running"
    yield f"spkd {report['version']}  {state}, up {uptime}, pid {report['pid']}"
    precision = f" ({report['precision']})" if report.get("precision") else ""
    yield f"engine      {report['engine']}{precision}, {report['speakers']} enrolled"
    if microphone := report["microphone"]:
        reason = f" ({microphone['reason']})" if microphone["reason"] else ""
        yield f"microphone  {microphone['device']}: {microphone['state']}{reason}"
    yield f"network     {report['listen'] or 'closed'}"
    if report.get("http"):
        yield f"api         {report['http']}"
    if last := report["last_reload"]:
        when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(last["time"]))
        yield f"reload      {when}: {'ok' if last['ok'] else 'FAILED: ' + last['reason']}"
    if report["dropped_s"]:
        yield f"dropped     {report['dropped_s']:.1f} s, {report['shed_s']:.1f} s of it under load"
    if refused := report["refused"]:
        yield f"refused     {', '.join(f'{count} {code}' for code, count in refused.items())}"


def _streams(streams: list[Fields]) -> Iterator[str]:
    if not streams:
        yield "No stream is live. Try `spkd push --stream desk --mic`."
        return
    width = max(len("STREAM"), *(len(stream["stream"]) for stream in streams))
    yield f"{'STREAM':{width}}  {'LEVEL':>7}  {'LAG':>7}  {'DROPPED':>8}  NOW"
    for stream in sorted(streams, key=lambda stream: stream["stream"]):
        level = "" if stream["level_db"] is None else f"{stream['level_db']:.0f} dB"
        lag, dropped = f"{stream['lag_s'] * 1000:.0f} ms", f"{stream['dropped_s']:.1f} s"
        now = speaker_label(stream)
        if stream["guests"]:
            now += f" (guests: {', '.join(stream['guests'])})"
        yield f"{stream['stream']:{width}}  {level:>7}  {lag:>7}  {dropped:>8}  {now}"
