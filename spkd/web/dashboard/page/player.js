// Plays parts of a file that the user has opened, one after another.

const audio = new Audio();
let parts = []; // the one that is playing, and those to come
let timer;

export let playing = null; // whose parts they are
export const position = () => audio.currentTime;

export function load(file) {
  stop();
  URL.revokeObjectURL(audio.src);
  if (file) audio.src = URL.createObjectURL(file);
}

export async function play(owner, spans) {
  stop();
  [playing, parts, audio.currentTime] = [owner, spans, spans[0].start];
  timer = setInterval(advance, 30); // `timeupdate` comes too seldom to keep the next voice out.
  try {
    await audio.play();
  } catch (error) {
    if (error.name === "AbortError") return; // Something else is to be played.
    stop();
    throw new Error("this browser cannot play that format");
  }
}

export function stop() {
  clearInterval(timer);
  audio.pause();
  playing = null;
}

function advance() {
  if (audio.currentTime < parts[0].end && !audio.ended) return;
  parts = parts.slice(1);
  if (parts.length) play(playing, parts);
  else stop();
}
