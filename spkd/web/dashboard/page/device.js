// The card that makes this device a node.

import { $, setSentence, setText } from "./dom.js";
import { sendMicrophone } from "./microphone.js";
import { percent } from "./text.js";

const HEARD = { silence: "Nobody is speaking.", listening: "Someone is speaking.", unknown: "A stranger is speaking." };

const form = $("#device form");
const { stream, toggle } = form.elements;
let sending; // aborts the stream, while there is one

export const ownStream = () => sending && stream.value;

// `patterns` are the streams under which the token may send.
export function offerDevice(patterns) {
  const allows = (name) => patterns.some((each) => (each.endsWith("*") ? name.startsWith(each.slice(0, -1)) : name === each));
  const remembered = localStorage.getItem("stream");
  stream.value = remembered && allows(remembered) ? remembered : patterns[0].replace(/\*$/, "browser");
  stream.oninput = () => stream.setCustomValidity(allows(stream.value) ? "" : `This token is only for ${patterns.join(", ")}.`);
  toggle.disabled = false;
}

form.onsubmit = (event) => {
  event.preventDefault();
  if (sending) sending.abort();
  else send();
};
document.addEventListener("visibilitychange", stayAwake);

async function send() {
  localStorage.setItem("stream", stream.value);
  setSending(new AbortController(), "Opening the microphone.");
  stayAwake();
  try {
    await sendMicrophone(stream.value, sending.signal, showEvent);
    setSending(null, "");
  } catch ({ message }) {
    setSending(null, message);
  }
}

function setSending(controller, status) {
  sending?.abort();
  sending = controller;
  stream.disabled = Boolean(sending);
  setText(toggle, sending ? "Stop sending" : "Start sending");
  toggle.className = sending ? "danger" : "";
  setSentence($("#heard"), status);
}

function showEvent({ type, state, speaker, confidence, reason }) {
  if (type === "error") setSentence($("#heard"), reason);
  else if (type === "stream" && state === "started") setSentence($("#heard"), HEARD.silence);
  else if (type === "decision") setSentence($("#heard"), HEARD[state] ?? `It is ${speaker}, ${percent(confidence)} sure.`);
}

// A phone closes the microphone when its screen goes off. The lock ends whenever the page is hidden.
async function stayAwake() {
  const signal = sending?.signal;
  const lock = signal && (await navigator.wakeLock?.request().catch(() => null));
  if (signal?.aborted) lock?.release();
  else signal?.addEventListener("abort", () => lock?.release());
}
