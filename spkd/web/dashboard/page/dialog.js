// The page's one dialog. It shows a step at a time, and runs that step's action.

import { $, focusOrSection, sectionOf, setSentence, setText, sync } from "./dom.js";
import { notify } from "./notice.js";
import { sentence } from "./text.js";

export const OWN_MICROPHONE = "\0"; // among the streams, none of which can have this name

const dialog = $("#dialog");
const form = $("form", dialog);
const { person, stream, leave, go } = form.elements;
let current; // the step that is shown
let opener, openersSection;
let onLeave; // set while an action runs

leave.onclick = () => close();
dialog.oncancel = (event) => {
  event.preventDefault();
  close();
};
dialog.onclose = () => dialog.open || (current && close()); // The browser may insist on closing.
form.onsubmit = (event) => {
  event.preventDefault();
  run(current);
};

// A step has a `title`, a `text`, the first `values` of the fields that it shows, and a `button`.
// Its `action` gets the values and `{ isOpen, whileRunning }`, and returns the next step or a notice.
export function show(step) {
  const { title, values = {}, button, isDestructive, advice = [] } = step;
  current = step;
  setText($("#dialog-title"), title);
  for (const field of [person, stream]) {
    field.disabled = field.parentElement.hidden = !(field.name in values);
    if (field.name in values) field.value = values[field.name];
  }
  setText(go, button);
  go.className = isDestructive ? "danger" : "primary";
  sync($("#advice"), advice, (line) => line, () => document.createElement("li"), setSentence);
  if (!dialog.open) {
    opener = document.activeElement;
    openersSection = sectionOf(opener);
    dialog.showModal();
  }
  setIdle(step, "");
  if (!person.disabled) person.select();
}

export function setStreams(names) {
  const chosen = stream.value;
  const option = (name) => new Option(name === OWN_MICROPHONE ? "This device's microphone" : name, name);
  sync(stream, [...names, OWN_MICROPHONE], (name) => name, option, () => {});
  if (stream.value !== chosen) stream.value = chosen; // A stream that has gone leaves no choice made.
}

async function run(step) {
  const isOpen = () => current === step;
  const whileRunning = (text, cancel) => {
    setText($("#dialog-text"), text);
    setText(leave, "Cancel");
    onLeave = cancel;
  };
  leave.focus();
  setText(leave, "Close"); // Unless the action says how, it cannot be cancelled.
  setSentence($("#refusal"), "");
  $("fieldset", form).disabled = go.disabled = true;
  try {
    const outcome = await step.action({ person: person.value, stream: stream.value }, { isOpen, whileRunning });
    if (typeof outcome === "string") {
      notify(outcome);
      if (isOpen()) finish();
    } else if (outcome && isOpen()) show(outcome);
  } catch (error) {
    if (isOpen()) setIdle(step, error.message);
    else notify(sentence(error.message));
  }
}

function setIdle({ text, leaveLabel = "Cancel" }, refusal) {
  onLeave = null;
  setText($("#dialog-text"), text);
  setText(leave, leaveLabel);
  setSentence($("#refusal"), refusal);
  $("fieldset", form).disabled = go.disabled = false;
  (person.disabled ? leave : person).focus();
}

function close() {
  onLeave?.();
  finish();
}

function finish() {
  current = onLeave = null;
  dialog.close();
  focusOrSection(opener, openersSection);
}
