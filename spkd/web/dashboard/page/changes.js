// The steps of each change to the voices. Each keeps the voice or run as it was when the user chose it.

import * as api from "./api.js";
import { ownStream } from "./device.js";
import { OWN_MICROPHONE, show } from "./dialog.js";
import { sendMicrophone } from "./microphone.js";
import { notify } from "./notice.js";
import { sentence } from "./text.js";

const CANCELLED = "Cancelled. Nothing was stored.";

export const enroll = (streamName = OWN_MICROPHONE) =>
  show({
    title: "Enroll a voice",
    text: "One person speaks, alone and as they usually do. You can add to a voice that is already enrolled.",
    values: { person: "", stream: streamName },
    button: "Start",
    action: ({ person, stream }, dialog) =>
      enrollAs(person, dialog, "Speak now, about anything. It stops when it has heard enough.", (voice) =>
        stream === OWN_MICROPHONE ? enrollHere(voice) : api.enroll(voice, stream),
      ),
  });

export const nameGuest = (run, guest) => nameStranger(`${guest} of ${run.stream}`, (voice) => api.nameGuest(voice, run, guest));

// `start` begins the enrollment, as `api.nameGuest` does.
export const nameStranger = (who, start) =>
  show({
    title: `Name ${who}`,
    text: "This stores what they have said as their voice, so ask them first.",
    values: { person: "" },
    button: "Enroll",
    action: ({ person }, dialog) => enrollAs(person, dialog, "Checking what they have said…", start),
  });

export const rename = (voice) =>
  show({
    title: `Rename ${voice.name}`,
    text: "Automations that use the old name will need the new one.",
    values: { person: voice.name },
    button: "Rename",
    action: async ({ person }) => `${voice.name} is now ${(await api.rename(voice, person)).name}.`,
  });

export const undo = (voice) =>
  show({
    title: `Undo the last addition to ${voice.name}?`,
    text: `The audio that was added on ${new Date(1000 * voice.updated).toLocaleString()} is deleted. The rest of the voice stays.`,
    button: "Undo",
    isDestructive: true,
    action: () => undoAddition(voice),
  });

export const forget = (voice) =>
  show({
    title: `Forget ${voice.name}?`,
    text: "Their audio and voiceprint are deleted. This cannot be undone.",
    button: "Forget",
    isDestructive: true,
    action: () => api.forget(voice).then(() => `${voice.name} is forgotten.`),
  });

// Unless this device is sending already, its microphone is open only for the enrollment.
function enrollHere(voice) {
  if (ownStream()) return api.enroll(voice, ownStream());
  const stream = `browser-${Math.random().toString(36).slice(2, 8)}`;
  const capture = new AbortController();
  const { promise: isHeard, resolve } = Promise.withResolvers();
  const sending = sendMicrophone(stream, capture.signal, resolve);
  let enrollment;
  const cancel = async () => {
    capture.abort();
    await enrollment?.cancel();
  };
  async function run() {
    await Promise.race([isHeard, sending]); // The user may take long to allow the microphone.
    capture.signal.throwIfAborted();
    enrollment = api.enroll(voice, stream);
    // An enrollment whose microphone is lost would store the little that it has.
    const loss = sending.catch((error) => enrollment.cancel().then(() => error));
    try {
      return await enrollment.answer;
    } catch (error) {
      capture.abort();
      throw (await loss) ?? error;
    }
  }
  return { answer: run().finally(() => capture.abort()), cancel };
}

async function undoAddition(voice) {
  const { additions } = await api.undo(voice);
  return additions ? `The last addition to ${voice.name} is undone.` : `${voice.name} is no longer enrolled.`;
}

// Audio goes to an enrolled voice only after the user has confirmed that it is the same person.
async function enrollAs(name, dialog, busyText, start) {
  dialog.whileRunning(busyText, () => notify(CANCELLED));
  const voice = await api.findVoice(name);
  if (!dialog.isOpen()) return null;
  if (!voice) return runEnrollment(start({ name }), dialog, busyText);
  return {
    title: `${voice.name} is already enrolled`,
    text: "Add this speech to that voice only if it is the same person. For someone else, cancel and choose another name.",
    button: `Add to ${voice.name}`,
    action: (_, dialog) => runEnrollment(start(voice), dialog, busyText),
  };
}

async function runEnrollment({ answer, cancel }, { isOpen, whileRunning }, busyText) {
  whileRunning(busyText, () => {
    notify("Cancelling…");
    cancel().then(() => CANCELLED, ({ message }) => `Cancelling failed. ${sentence(message)}`).then(notify);
  });
  await Promise.allSettled([answer]);
  if (!isOpen()) return null; // `cancel` reports the outcome.
  const { name, speech_s, advice, addition } = await answer;
  const summary = `${name} is enrolled, with ${Math.round(speech_s)} s of speech.`;
  if (!advice.length) return summary;
  return {
    title: "Enrolled, with advice",
    text: summary,
    advice,
    leaveLabel: "Done",
    button: "Undo",
    isDestructive: true,
    action: () => undoAddition({ name, last_addition: addition }),
  };
}
