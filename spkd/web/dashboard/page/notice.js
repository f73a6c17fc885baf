// A short message at the bottom of the page.

import { $ } from "./dom.js";

const SHOWN_MS = 6000;

let timer;

export function notify(text) {
  $("#notice").textContent = text;
  clearTimeout(timer);
  timer = setTimeout(() => $("#notice").replaceChildren(), SHOWN_MS);
}
