// How a speaker's label is worded and coloured, the same in every part of the page.

import { setText } from "./dom.js";

const WORDS = new Map([["unknown", "Unknown"], ["listening", "Undecided"]]);

let colours = new Map();

export function setVoices(voices) {
  colours = new Map(voices.map(({ name, colour }) => [name, colour]));
}

export const nameOf = (label) => WORDS.get(label) ?? label;

// Enrolled people, then guests, then the rest.
export const rank = (label) => (colours.has(label) ? 0 : WORDS.has(label) ? 2 : 1);

export function paint(element, label) {
  element.dataset.colour = colours.get(label) ?? (label === "listening" ? "undecided" : "stranger");
}

export function setAvatar(element, label) {
  const [first] = new Intl.Segmenter().segment(label.replace(/^[\p{P}\p{Sm}]+(?=.)/u, ""));
  setText(element, label === "unknown" ? "?" : (label.match(/^guest-(\d+)$/)?.[1] ?? first.segment.toUpperCase()));
}
