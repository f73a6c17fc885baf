// A recording that is dropped on the page: a lane for each voice, to play and to name.

import * as api from "./api.js";
import { nameStranger } from "./changes.js";
import { $, fromTemplate, setSentence, setText, sync } from "./dom.js";
import { notify } from "./notice.js";
import { nameOf, paint } from "./people.js";
import * as player from "./player.js";
import { clock, sentence } from "./text.js";

const card = $("#recording-card");
const chooser = $("input", card);
let voices = [];
let shown = null; // { file, request, status, lanes, duration }

$("#open").onclick = () => chooser.click();
$("#close").onclick = () => open(null);
chooser.onchange = () => {
  open(chooser.files[0]);
  chooser.value = ""; // so that the same file can be chosen again
};
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (type === "drop" && card.checkVisibility()) open(event.dataTransfer.files[0]);
  });
}

async function open(file) {
  shown?.request.abort();
  player.load(file);
  const opened = (shown = file && { file, request: new AbortController(), status: "Finding who speaks in it", lanes: [] });
  drawRecording();
  if (!file) return;
  card.scrollIntoView({ block: "nearest" });
  try {
    const { turns, guests, warnings } = await api.diarize(file, opened.request.signal);
    opened.lanes = [...Map.groupBy(turns, (turn) => turn.speaker ?? turn.guest ?? "listening")].map(([label, own]) => ({
      label,
      turns: own,
      aloneAt: own[0].guest && guests[label],
      voice: own[0].speaker && { id: voices.find(({ name }) => name === label)?.id, speech_s: 0 },
    }));
    opened.duration = turns.reduce((last, { end }) => Math.max(last, end), 0);
    opened.status = warnings[0] ?? (turns.length ? "" : "No speech was found in it");
  } catch ({ message }) {
    opened.status = message;
  }
  drawRecording();
}

export function drawRecording(enrolled = voices) {
  voices = enrolled;
  setText($("h2", card), shown?.file.name ?? "A recording");
  setSentence($("[role=status]", card), shown?.status.replace(/^the body/, "the file") ?? "Drop a recording on this page to see who speaks in it, and to name them");
  $("#close").hidden = !shown;
  setText($(".axis :last-child", card), clock(shown?.duration ?? 0));
  sync($(".lanes", card), shown?.lanes ?? [], (lane) => lane, createLane, drawLane);
}

function createLane(lane) {
  const { file, duration } = shown;
  const row = fromTemplate("recorded-lane");
  const playFrom = (turn) => player.play(lane, lane.turns.slice(lane.turns.indexOf(turn))).catch(({ message }) => notify(sentence(message)));
  sync($(".track", row), lane.turns, (turn) => turn, () => document.createElement("i"), (bar, turn) => {
    bar.style.left = `${(100 * turn.start) / duration}%`;
    bar.style.width = `${(100 * (turn.end - turn.start)) / duration}%`;
    bar.onclick = () => playFrom(turn);
  });
  const seconds = ({ start, end }) => end - start;
  const longest = lane.turns.reduce((most, turn) => (seconds(turn) > seconds(most) ? turn : most));
  $(".track", row).ariaLabel = `spoke for ${clock(lane.turns.reduce((sum, turn) => sum + seconds(turn), 0))} of ${clock(duration)}`;
  $("[value=play]", row).onclick = () => (player.playing === lane ? player.stop() : playFrom(longest));
  $("[value=name]", row).onclick = () =>
    nameStranger(`${lane.label} of ${file.name}`, (voice) => {
      const enrollment = api.enrollAt(voice, file, lane.aloneAt);
      enrollment.answer.then((stored) => (lane.voice = stored), () => {});
      return enrollment;
    });
  return row;
}

function drawLane(row, lane) {
  // A lane follows a rename, and loses its name when the voice is forgotten or this naming is undone.
  const voice = voices.find(({ id, speech_s }) => id === lane.voice?.id && speech_s >= lane.voice.speech_s);
  const label = voice?.name ?? (lane.turns[0].speaker ? "unknown" : lane.label);
  const isPlaying = player.playing === lane;
  setText($(".name", row), (row.title = nameOf(label)));
  paint(row, label);
  setText($("[value=play]", row), isPlaying ? "Stop" : "Play");
  $("[value=name]", row).hidden = Boolean(voice) || lane.aloneAt === null;
  for (const button of row.querySelectorAll("button")) button.ariaLabel = `${button.textContent} ${nameOf(label)} of the recording`;
  $(".track", row).style.setProperty("--at", isPlaying ? player.position() / shown.duration : -1);
}
