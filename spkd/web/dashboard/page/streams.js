// A card for each stream: its level, who is speaking, and a lane of the timeline for each person.

import { nameGuest } from "./changes.js";
import { $, fromTemplate, setLevel, setText, sync } from "./dom.js";
import { nameOf, paint, rank, setAvatar } from "./people.js";
import { clock, naturalOrder, percent } from "./text.js";

// A breath or the start of a sentence is over sooner than this, and so changes nothing on the page.
const HOLD_MS = 1200;
const BRIEF = new Set(["silence", "listening"]);
const NOBODY = {
  Live: ["Not live", "No audio is coming"],
  Paused: ["Paused", "spkd is not listening"],
  Offline: ["Not connected", "Who is speaking is not known"],
  silence: ["Silence", "Nobody is speaking"],
  listening: ["Someone…", "Too little to tell yet"],
};

export function drawStreams({ streams, hidden_streams, window_s }, condition) {
  sync($("#streams"), streams, ({ name }) => name, () => fromTemplate("stream"), (card, { name, live, spans }) => {
    drawSource(card, name, live);
    drawSpeaker($(".now", card), live ?? { state: condition });
    drawTimeline($(".lanes", card), spans, window_s);
    drawGuests($(".guests", card), live);
  });
  $("#no-streams").hidden = streams.length > 0;
  for (const text of $("#no-streams").children) text.hidden = text.dataset.when !== condition;
  setText($("#more-streams"), hidden_streams.length ? `${hidden_streams.length} more streams are not shown.` : "");
}

function drawSource(card, name, live) {
  setText($("h3", card), name);
  setText($(".source", card), live ? describe(live) : "");
  $(".level", card).ariaLabel = `Level of ${name}`;
  setLevel($(".level", card), live?.level_db);
}

function describe({ node, rate, dropped_s }) {
  const dropped = dropped_s >= 0.1 && `${dropped_s.toFixed(1)} s dropped`;
  return [node && `from ${node}`, `${rate / 1000} kHz`, dropped].filter(Boolean).join(" · ");
}

function drawSpeaker(now, { state, label, speaker, confidence }) {
  const mayHold = BRIEF.has(state) && now.isLive && state !== now.state;
  if (mayHold && performance.now() - now.drawnAt < HOLD_MS) return;
  Object.assign(now, { state, isLive: Boolean(label), drawnAt: performance.now() });
  const [who, sure] = NOBODY[state] ?? [nameOf(label), `${speaker ? "Speaking" : "Not enrolled"} · ${percent(confidence)} sure`];
  setText($(".who", now), who);
  $(".who", now).title = who;
  setText($(".sure", now), sure);
  paint(now, label);
  if (state in NOBODY) setText($(".avatar", now), "");
  else setAvatar($(".avatar", now), label);
}

function drawTimeline(list, spans, windowS) {
  const lanes = [...Map.groupBy(spans, ({ label }) => label)].sort(([a], [b]) => rank(a) - rank(b) || naturalOrder(a, b));
  sync(list, lanes, ([label]) => label, () => fromTemplate("lane"), (lane, [label, turns]) => {
    const track = $(".track", lane);
    setText($(".name", lane), nameOf(label));
    lane.title = nameOf(label);
    paint(lane, label);
    const seconds = turns.reduce((sum, { from, to }) => sum + Math.min(from, windowS) - to, 0);
    track.ariaLabel = `spoke for ${clock(seconds)} of the last ${clock(windowS)}`;
    sync(track, turns, (_, index) => index, () => document.createElement("i"), (bar, { from, to }) => {
      bar.style.right = `${(100 * to) / windowS}%`;
      bar.style.width = `${(100 * (from - to)) / windowS}%`;
    });
  });
}

function drawGuests(row, live) {
  const guests = (live?.guests ?? []).toSorted(naturalOrder);
  sync(row, guests, (guest) => `${live.epoch} ${guest}`, () => document.createElement("button"), (button, guest) => {
    setText(button, `Name ${guest}`);
    button.onclick = () => nameGuest(live, guest);
  });
}
