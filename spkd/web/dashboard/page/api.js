// All that the page asks of spkd. No other script knows how requests travel.
// Each change names the very voice, addition or run that the user saw, and is refused if that has changed.

import { call } from "./http.js";
import { connect, request, untilLoss } from "./transport.js";

const ask = (type, fields) => request(type, fields).answer;
const send = (method, path, options) => call(method, path, { signal: untilLoss(), ...options });

// While disconnected, the state keeps what was last known, but nothing in it is live.
export function watch(onState) {
  let latest = { health: null, streams: [], hidden_streams: [], talk: null, voices: null };
  const update = (state) => onState((latest = state));
  connect(update, (problem) => {
    const streams = latest.streams.map((stream) => ({ ...stream, live: null }));
    update({ ...latest, problem, streams, health: null, progress: null });
  });
}

export const ownToken = () => call("GET", ["token"]).catch(() => null);

export const pause = () => send("POST", ["pause"]);
export const resume = () => send("POST", ["resume"]);
export const resetTalk = () => ask("reset_talk");

// The daemon matches names whatever their case or Unicode form.
export const findVoice = (name) => send("GET", ["speakers", name]).catch(() => null);

export const rename = ({ name, id }, newName) =>
  send("PATCH", ["speakers", name], { query: { expected_id: id }, body: JSON.stringify({ name: newName }) });
export const forget = ({ name, id }) => send("DELETE", ["speakers", name], { query: { expected_id: id } });
export const undo = ({ name, last_addition }) => send("POST", ["speakers", name, "undo"], { query: { expected_id: last_addition } });

// `voice` is an enrolled one, or only a `name` that nobody may have yet.
export const enroll = (voice, stream) => cancellable("enroll_stream", voice, { stream });
export const nameGuest = (voice, { stream, epoch }, guest) => cancellable("name_guest", voice, { stream, epoch, guest });

// These may take minutes, so they outlast a stall of the connection.
export const diarize = (file, signal) => call("POST", ["diarize"], { body: file, signal });

export function enrollAt({ name, id: expected_id = "" }, file, at) {
  const answer = call("POST", ["speakers", name], { query: { expected_id, at }, body: file });
  const takeBack = ({ name, addition }) => addition && undo({ name, last_addition: addition });
  const unlessRefused = (error) => error.code ?? Promise.reject(error);
  return { answer, cancel: () => answer.then(takeBack, unlessRefused) };
}

// `cancel` resolves once it is certain that nothing is stored.
function cancellable(type, { name, id: expected_id = "" }, fields) {
  const { id, answer } = request(type, { name, expected_id, ...fields });
  return { answer, cancel: () => ask("cancel", { request: id }) };
}
