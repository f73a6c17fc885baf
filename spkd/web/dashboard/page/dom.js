// Small tools for drawing. Text only ever goes in as text, so no name can become markup.

import { sentence } from "./text.js";

export const $ = (selector, root = document) => root.querySelector(selector);

export const fromTemplate = (name) => $(`#${name}-template`).content.firstElementChild.cloneNode(true);

// Unchanged text is left alone, or screen readers would repeat it and selections would vanish.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Make `parent`'s children match `items`. An item keeps its element.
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

// Commands in backticks are shown as code.
export function setSentence(element, reason) {
  if (element.reason === reason) return;
  element.reason = reason;
  const code = (textContent) => Object.assign(document.createElement("code"), { textContent });
  const parts = sentence(reason).split(/`([^`]+)`/).map((part, i) => (i % 2 ? code(part) : part));
  element.replaceChildren(...parts.filter(Boolean));
}

export const sectionOf = (element) => element.closest("[tabindex='-1']");

export function focusOrSection(element, section) {
  const canFocus = element.checkVisibility() && !element.disabled;
  (canFocus ? element : section)?.focus({ preventScroll: true });
}

// Moving, hiding or removing an element takes the keyboard's focus from it.
export function keepingFocus(draw) {
  const focused = document.activeElement;
  const section = sectionOf(focused);
  draw();
  if (section) focusOrSection(focused, section);
}
