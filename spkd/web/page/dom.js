// Small tools for drawing. Text only ever goes in as text, so no name can become markup.

export const $ = (selector, root = document) => root.querySelector(selector);

export const fromTemplate = (name) => $(`#${name}-template`).content.firstElementChild.cloneNode(true);

// Unchanged text is left alone, or screen readers would repeat it and selections would vanish.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Make `parent`'s children match `items`. An item keeps its element, and so the keyboard's focus.
export function sync(parent, items, keyOf, create, update) {
  const former = new Map([...parent.children].map((child) => [child.key, child]));
  const keys = items.map(keyOf);
  const kept = new Set(keys);
  for (const [key, child] of former) if (!kept.has(key)) child.remove();
  items.forEach((item, index) => {
    const key = keys[index];
    const child = former.get(key) ?? Object.assign(create(item), { key });
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
    update(child, item);
  });
}

const FLOOR_DB = -60;

export function setLevel(meter, levelDb) {
  const shown = Math.round(Math.min(0, Math.max(FLOOR_DB, levelDb ?? FLOOR_DB)));
  meter.style.setProperty("--fill", 1 - shown / FLOOR_DB);
  meter.ariaValueMin = FLOOR_DB;
  meter.ariaValueMax = 0;
  meter.ariaValueNow = shown;
  meter.ariaValueText = `${shown} dB`;
}

export function clock(seconds) {
  const whole = Math.round(seconds);
  const two = (number) => String(number).padStart(2, "0");
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}`;
}

export const percent = (share) => `${Math.round(100 * share)}%`;

// The daemon's reasons are written for a terminal: in lower case, with commands in backticks.
export function setSentence(element, reason) {
  if (element.reason === reason) return;
  element.reason = reason;
  const sentence = reason.replace(/^./, (first) => first.toUpperCase()).replace(/[^.]$/, "$&.");
  const code = (textContent) => Object.assign(document.createElement("code"), { textContent });
  const parts = sentence.split(/`(spkd[^`]*)`/).map((part, i) => (i % 2 ? code(part) : part));
  element.replaceChildren(...parts.filter(Boolean));
}
