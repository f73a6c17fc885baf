// Draws each state that the server sends.

import * as api from "./api.js";
import * as changes from "./changes.js";
import { offerDevice } from "./device.js";
import { setStreams } from "./dialog.js";
import { $, fromTemplate, keepingFocus, setSentence, setText, sync } from "./dom.js";
import { notify } from "./notice.js";
import { nameOf, paint, setAvatar, setVoices } from "./people.js";
import { drawProgress } from "./progress.js";
import { drawRecording } from "./recording.js";
import { drawStreams } from "./streams.js";
import { clock, duration, percent, sentence } from "./text.js";

const reportingFailure = (name, request) => () =>
  request().catch(({ message }) => notify(`${name} failed. ${sentence(message)}`));

$("#reset").onclick = reportingFailure("Reset", api.resetTalk);

// Without a valid token, watching says what is wrong. With one that cannot manage, the page is only a node.
const { scopes, streams } = (await api.ownToken()) ?? { scopes: ["send", "manage"], streams: ["*"] };
if (scopes.includes("send")) offerDevice(streams);
else setSentence($("#problem"), "this token may only listen: make one with `spkd token add NAME --manage`");
if (scopes.includes("manage")) api.watch((state) => keepingFocus(() => draw(state)));
else document.body.classList.add("node");

function draw(state) {
  const condition = state.health ? (state.health.paused ? "Paused" : "Live") : "Offline";
  setVoices(state.voices ?? []);
  drawCondition(state, condition);
  drawStreams(state, condition);
  drawRecording(state.voices ?? []);
  drawTalk(state.talk);
  drawVoices(state);
  drawEnrollButton(state, condition);
  drawHealth(state);
  drawProgress(state.progress);
}

function drawCondition({ health, problem }, condition) {
  setText($("#condition"), condition);
  document.body.dataset.condition = condition;
  const [name, request] = health?.paused ? ["Resume", api.resume] : ["Pause", api.pause];
  setText($("#pause"), name);
  $("#pause").onclick = reportingFailure(name, request);
  $("#pause").disabled = !health;
  setSentence($("#problem"), problem ?? troubleOf(health ?? {}));
}

function troubleOf({ microphone, last_reload }) {
  if (microphone?.state === "lost") return `the microphone is lost: ${microphone.reason}`;
  if (last_reload?.ok === false) return `the last reload failed: ${last_reload.reason}`;
  return "";
}

function drawTalk(talk) {
  const total = talk?.reduce((sum, { seconds }) => sum + seconds, 0) || 1;
  sync($("#talk"), talk ?? [], (_, index) => index, () => fromTemplate("talker"), (row, { label, seconds }) => {
    setText($(".name", row), nameOf(label));
    setText($(".time", row), clock(seconds));
    setText($(".share", row), percent(seconds / total));
    row.style.setProperty("--fill", seconds / total);
    paint(row, label);
  });
  setText($("#talk + .if-empty"), talk ? "Nobody has spoken yet." : "Not connected.");
}

function drawVoices({ voices, health }) {
  sync($("#voices"), voices ?? [], ({ id }) => id, () => fromTemplate("voice"), (row, voice) => {
    setText($(".name", row), voice.name);
    setText($(".quiet", row), `${Math.round(voice.speech_s)} s of speech`);
    setAvatar($(".avatar", row), voice.name);
    paint(row, voice.name);
    $("[value=undo]", row).hidden = voice.additions < 2;
    for (const button of row.querySelectorAll("button")) {
      button.ariaLabel = `${button.value === "undo" ? "Undo the last addition to" : button.textContent} ${voice.name}`;
      button.onclick = () => changes[button.value](voice);
      button.disabled = !health;
    }
  });
  setText($("#voices + .if-empty"), health ? "Nobody is enrolled, so everyone is a stranger." : "Not connected.");
}

function drawEnrollButton({ streams, hidden_streams }, condition) {
  const names = [...streams.map(({ name }) => name), ...hidden_streams];
  setStreams(names);
  $("#enroll").disabled = condition !== "Live";
  $("#enroll").onclick = () => changes.enroll(names[0]);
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
