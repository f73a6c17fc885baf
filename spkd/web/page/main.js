// Draws each state that the server sends.

import * as dialogs from "./dialogs.js";
import { $, clock, fromTemplate, percent, setSentence, setText, sync } from "./dom.js";
import { ask, connect } from "./link.js";
import { learnColours, nameOf, paint, setAvatar } from "./people.js";
import { drawStreams } from "./streams.js";

let latest;

const tell = (type) => ask(type).catch((error) => dialogs.notify(error.message));
$("#pause").onclick = () => tell(latest.health.paused ? "resume" : "pause");
$("#reset").onclick = () => tell("reset_talk");
$("#enrol").onclick = () =>
  dialogs.enrol((latest.streams.find(({ live }) => live) ?? latest.streams[0])?.name ?? "");

connect((state) => {
  latest = state;
  learnColours(state.voices);
  drawCondition(state);
  drawStreams(state);
  drawTalk(state);
  drawVoices(state);
  drawHealth(state);
  dialogs.showProgress(state.progress);
});

function drawCondition({ health, problem }) {
  const condition = health ? (health.paused ? "Paused" : "Live") : "Offline";
  setText($("#condition"), condition);
  document.body.dataset.condition = condition;
  setText($("#pause"), health?.paused ? "Resume" : "Pause");
  $("#pause").disabled = $("#enrol").disabled = !health;
  setSentence($("#problem"), problem ?? troubleOf(health ?? {}));
}

function troubleOf({ microphone, last_reload }) {
  if (microphone?.state === "lost") return `the microphone is lost: ${microphone.reason}`;
  if (last_reload?.ok === false) return `the last reload failed: ${last_reload.reason}`;
  return "";
}

function drawTalk({ talk }) {
  const total = talk.reduce((sum, { seconds }) => sum + seconds, 0) || 1;
  const isAmbiguous = new Set(talk.map(({ stream }) => stream).filter(Boolean)).size > 1;
  sync($("#talk"), talk, (_, index) => index, () => fromTemplate("talker"), (row, talker) => {
    const where = talker.guest && isAmbiguous ? ` (${talker.stream})` : "";
    setText($(".name", row), nameOf(talker) + where);
    setText($(".time", row), clock(talker.seconds));
    setText($(".share", row), percent(talker.seconds / total));
    row.style.setProperty("--fill", talker.seconds / total);
    paint(row, talker);
  });
}

function drawVoices({ voices, health }) {
  sync($("#voices"), voices, ({ name }) => name, createVoice, (row, { name, speech_s, additions }) => {
    setText($(".quiet", row), `${Math.round(speech_s)} s of speech`);
    paint(row, { speaker: name });
    $("[value=undo]", row).hidden = additions < 2;
    for (const button of row.querySelectorAll("button")) button.disabled = !health;
  });
}

function createVoice({ name }) {
  const row = fromTemplate("voice");
  setText($(".name", row), name);
  setAvatar($(".avatar", row), { speaker: name });
  for (const button of row.querySelectorAll("button")) {
    button.ariaLabel = `${button.value === "undo" ? "Undo the last addition to" : button.textContent} ${name}`;
    button.onclick = () => dialogs[button.value](name);
  }
  return row;
}

function drawHealth({ health, lag_s }) {
  const facts = health && {
    Engine: health.engine,
    "Up for": duration(health.uptime_s),
    Microphone: health.microphone?.state ?? "none",
    Lag: `${Math.round(1000 * lag_s)} ms`,
    Dropped: duration(health.dropped_s),
    Refused: String(Object.values(health.refused).reduce((sum, count) => sum + count, 0)),
  };
  sync($("#health"), Object.entries(facts ?? {}), ([name]) => name, () => fromTemplate("fact"), (fact, [name, value]) => {
    setText($("dt", fact), name);
    setText($("dd", fact), value);
  });
}

function duration(seconds) {
  const [size, unit] = [[86400, "days"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.round(seconds / size)} ${unit}`;
}
