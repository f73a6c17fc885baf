// A card for each stream: its level, who is speaking, and a lane of the timeline for each person.

import { nameGuest } from "./dialogs.js";
import { $, clock, fromTemplate, percent, setLevel, setText, sync } from "./dom.js";
import { nameOf, paint, setAvatar } from "./people.js";

const NOBODY = {
  ended: ["Not live", "No audio is coming"],
  silence: ["Silence", "Nobody is speaking"],
  listening: ["Someone…", "Too little to tell yet"],
};

export function drawStreams({ health, streams, streams_hidden, window_s }) {
  const byName = ({ name }) => name;
  sync($("#streams"), streams, byName, () => fromTemplate("stream"), (card, stream) => {
    drawPresent(card, stream);
    drawTimeline($(".lanes", card), stream.spans, window_s);
    drawGuests($(".guests", card), stream);
  });
  const option = ({ name }) => Object.assign(document.createElement("option"), { value: name });
  sync($("#stream-names"), streams, byName, option, () => {});
  $("#no-streams").hidden = streams.length > 0;
  $("#no-streams p").hidden = Boolean(health?.paused);
  setText($("#more-streams"), streams_hidden ? `${streams_hidden} more streams are not shown.` : "");
}

function drawPresent(card, { name, live }) {
  const state = live?.state ?? "ended";
  const now = $(".now", card);
  card.dataset.state = state;
  setText($("h3", card), name);
  setText($(".source", card), live ? describe(live) : "");
  $(".level", card).ariaLabel = `Level of ${name}`;
  setLevel($(".level", card), live?.level_db);
  paint(now, live ?? {});
  const [who, sure] = NOBODY[state] ?? [nameOf(live), certainty(live)];
  setText($(".who", now), who);
  setText($(".sure", now), sure);
  if (state in NOBODY) setText($(".avatar", now), "");
  else setAvatar($(".avatar", now), live);
}

function describe({ node, rate, dropped_s }) {
  const dropped = dropped_s >= 0.1 && `${dropped_s.toFixed(1)} s dropped`;
  return [node && `from ${node}`, `${rate / 1000} kHz`, dropped].filter(Boolean).join(" · ");
}

function certainty({ speaker, confidence }) {
  return `${speaker ? "Speaking" : "Not enrolled"} · ${percent(confidence)} sure`;
}

function drawTimeline(list, spans, windowS) {
  // Names come first, and no lane changes its place as the time goes by.
  const rank = ({ speaker, guest }) => (speaker ? 0 : guest ? 1 : 2);
  const lanes = [...Map.groupBy(spans, nameOf)].sort(
    ([a, [x]], [b, [y]]) => rank(x) - rank(y) || a.localeCompare(b, undefined, { numeric: true }),
  );
  sync(list, lanes, ([name]) => name, () => fromTemplate("lane"), (lane, [name, turns]) => {
    const track = $(".track", lane);
    setText($(".name", lane), name);
    lane.title = name;
    paint(lane, turns[0]);
    const seconds = turns.reduce((sum, { from, to }) => sum + Math.min(from, windowS) - to, 0);
    track.ariaLabel = `spoke for ${clock(seconds)} of the last ${clock(windowS)}`;
    sync(track, turns, (_, index) => index, () => document.createElement("i"), (bar, { from, to }) => {
      bar.style.right = `${(100 * to) / windowS}%`;
      bar.style.width = `${(100 * (from - to)) / windowS}%`;
    });
  });
}

function drawGuests(row, { name, live }) {
  const button = (guest) =>
    Object.assign(document.createElement("button"), {
      textContent: `Name ${guest}`,
      onclick: () => nameGuest(name, guest),
    });
  sync(row, live?.guests ?? [], (guest) => guest, button, () => {});
}
