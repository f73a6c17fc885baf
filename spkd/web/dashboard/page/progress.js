// The progress of an enrollment from a stream, and a hint when it makes none.

import { $, setLevel, setText } from "./dom.js";

const HINT_AFTER_MS = 4000;

let speechS, speechAt; // the speech heard so far, and when it last grew

export function drawProgress(progress) {
  const recording = $("#recording");
  recording.hidden = !progress;
  if (progress?.speech_s !== speechS) [speechS, speechAt] = [progress?.speech_s, performance.now()];
  if (!progress) return;
  const { level_db, speech_s, needed_s } = progress;
  $("progress", recording).value = speech_s / needed_s;
  setText($(".quiet", recording), speech_s < needed_s ? `${Math.floor(speech_s)} of ${needed_s} s of speech` : "Checking the recording…");
  setLevel($(".level", recording), level_db);
  const isStuck = speech_s < needed_s && performance.now() - speechAt > HINT_AFTER_MS;
  setText($("#hint"), isStuck ? hint(level_db) : "");
}

const hint = (levelDb) =>
  levelDb === null
    ? "No audio is coming on this stream. Wake its device, or cancel and choose another stream."
    : "No speech is heard on this stream. Check that its microphone is on, or move closer to it.";
