// This browser's microphone as a stream. It reconnects by itself, and drops what cannot go out in time.

import { NO_TOKEN, isTokenRefused, openSocket } from "./http.js";

const RETRY_MS = 1000;
const TAKEN_MS = 5000; // The daemon may keep a lost socket's stream for a few seconds.
const MOST_UNSENT_S = 2;
const POLICY_VIOLATION = 1008; // the close code of a refusal that another try would not cure
// A browser's processing for calls changes how a voice sounds.
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const FAULTS = {
  NotAllowedError: "the browser may not use the microphone: allow it in this site's settings",
  NotFoundError: "this device has no microphone",
  NotReadableError: "the microphone cannot be opened: another program may be using it",
};

// Sends until `signal` aborts. It rejects if the microphone or the stream is refused or lost.
// `onEvent` gets the stream's events, and an `error` for each trouble that may pass.
export async function sendMicrophone(stream, signal, onEvent = () => {}) {
  if (!navigator.mediaDevices) throw new Error("a browser gives its microphone only to a page on HTTPS or localhost");
  const context = new AudioContext();
  const { promise: ended, resolve, reject } = Promise.withResolvers();
  let media, link;
  signal.addEventListener("abort", resolve);
  try {
    media = await navigator.mediaDevices.getUserMedia({ audio: UNPROCESSED }).catch(({ name, message }) => {
      throw new Error(FAULTS[name] ?? message);
    });
    await context.audioWorklet.addModule("capture.js");
    if (signal.aborted) return;
    link = keepConnected(stream, context.sampleRate, onEvent, reject);
    const capture = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
    capture.port.onmessage = ({ data }) => link.send(data);
    context.createMediaStreamSource(media).connect(capture);
    media.getTracks()[0].onended = () => reject(new Error("the microphone is lost"));
    context.resume();
    await ended;
  } finally {
    link?.close();
    media?.getTracks().forEach((track) => track.stop());
    context.close();
  }
}

function keepConnected(stream, rate, onEvent, onRefusal) {
  let socket, retry, last;
  let lostAt = -Infinity;

  function connect() {
    socket = openSocket(["streams", stream], { rate });
    socket.onmessage = ({ data }) => onEvent((last = JSON.parse(data)));
    socket.onclose = async ({ code }) => {
      if (code !== POLICY_VIOLATION) lostAt = performance.now();
      else if (last?.code !== "taken" || performance.now() - lostAt > TAKEN_MS) return onRefusal(new Error(last?.reason));
      onEvent({ type: "error", reason: "the stream is not getting through: trying again" });
      retry = setTimeout(connect, RETRY_MS);
      if (await isTokenRefused()) onRefusal(new Error(NO_TOKEN));
    };
  }

  connect();
  return {
    send(block) {
      const hasRoom = socket.bufferedAmount < MOST_UNSENT_S * rate * block.BYTES_PER_ELEMENT;
      if (socket.readyState === WebSocket.OPEN && hasRoom) socket.send(block);
    },
    close() {
      clearTimeout(retry);
      socket.onclose = socket.onmessage = null;
      socket.close();
    },
  };
}
