// Every change to the voices goes through one dialog: ask, do, and say how it went.

import { $, setLevel, setSentence, setText } from "./dom.js";
import { ask, callOff } from "./link.js";

const NOTICE_MS = 6000;

const dialog = $("#dialog");
const form = $("form", dialog);
const { person, stream, leave, go } = form.elements;
let isBusy = false;
let noticeTimer;

leave.onclick = () => dialog.close();
dialog.onclose = () => isBusy && callOff();

export function notify(text) {
  $("#notice").textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => $("#notice").replaceChildren(), NOTICE_MS);
}

export const enrol = (streamName) =>
  open({
    title: "Enrol a voice",
    text: "One person speaks, alone and as they usually do. With a name that is already enrolled, this improves that voice.",
    values: { person: "", stream: streamName },
    action: "Start",
    busyText: "Speak now, about anything. It stops when it has heard enough.",
    work: () => ask("enroll_stream", { name: person.value, stream: stream.value }).then(enrolled),
  });

export const nameGuest = (streamName, guest) =>
  open({
    title: `Name ${guest}`,
    text: "This stores what they have said as their voice, so ask them first.",
    values: { person: "" },
    action: "Enrol",
    work: () => ask("name_guest", { stream: streamName, guest, name: person.value }).then(enrolled),
  });

export const rename = (name) =>
  open({
    title: `Rename ${name}`,
    text: "Automations that use the old name will need the new one.",
    values: { person: name },
    action: "Rename",
    work: async () => {
      const voice = await ask("rename", { name, new_name: person.value });
      return { summary: `${name} is now ${voice.name}.` };
    },
  });

export const undo = (name) =>
  open({
    title: `Undo the last addition to ${name}?`,
    text: "The audio that was added last is deleted. The rest of the voice stays.",
    action: "Undo",
    isFinal: true,
    work: () => ask("undo", { name }).then(() => ({ summary: `${name} is as before.` })),
  });

export const forget = (name) =>
  open({
    title: `Forget ${name}?`,
    text: "Their audio and voiceprint are deleted. This cannot be undone.",
    action: "Forget",
    isFinal: true,
    work: () => ask("forget", { name }).then(() => ({ summary: `${name} is forgotten.` })),
  });

export function showProgress(progress) {
  const recording = $("#recording");
  recording.hidden = !(isBusy && progress);
  if (recording.hidden) return;
  const { level_db, speech_s, needed_s } = progress;
  $("progress", recording).value = speech_s / needed_s;
  const heard = `${Math.floor(speech_s)} of ${needed_s} s of speech`;
  setText($(".quiet", recording), level_db === null ? `${heard}; waiting for audio` : heard);
  setLevel($(".level", recording), level_db);
}

function enrolled({ name, speech_s, advice }) {
  return { summary: `${name} is enrolled, with ${Math.round(speech_s)} s of speech.`, advice };
}

function open({ title, text, values = {}, action, isFinal, busyText = text, work }) {
  setText($("#dialog-title"), title);
  for (const input of [person, stream]) {
    input.disabled = input.parentElement.hidden = !(input.name in values);
    input.value = values[input.name] ?? "";
  }
  go.textContent = action;
  go.className = isFinal ? "danger" : "primary";
  leave.textContent = "Cancel";
  $("#advice").replaceChildren();
  show(text);

  const submit = async (event) => {
    event.preventDefault();
    leave.focus();
    show(busyText, { busy: true });
    const isStillOpen = () => dialog.open && form.onsubmit === submit;
    try {
      const { summary, advice = [] } = await work();
      if (advice.length && isStillOpen()) return advise(summary, advice);
      notify(summary);
      if (isStillOpen()) dialog.close();
    } catch (error) {
      if (!isStillOpen()) return;
      show(text, { refusal: error.message });
      (person.disabled ? leave : person).focus();
    }
  };
  form.onsubmit = submit;
  dialog.showModal();
  if (!person.disabled) person.select();
}

function show(text, { busy = false, refusal = "", done = false } = {}) {
  isBusy = busy;
  setText($("#dialog-text"), text);
  setSentence($("#refusal"), refusal);
  $("fieldset", form).disabled = go.disabled = busy;
  $("fieldset", form).hidden = go.hidden = done;
  showProgress(null);
}

function advise(summary, advice) {
  show(summary, { done: true });
  leave.textContent = "Done";
  for (const sentence of advice) {
    setSentence($("#advice").appendChild(document.createElement("li")), sentence);
  }
}
