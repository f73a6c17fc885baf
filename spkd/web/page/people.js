// How a person is called and coloured, the same in every part of the page.

import { setText } from "./dom.js";

let colours = new Map();

export function learnColours(voices) {
  colours = new Map(voices.map(({ name, colour }) => [name, colour]));
}

export const nameOf = ({ speaker, guest }) => speaker ?? guest ?? "Unknown";

export function paint(element, { speaker }) {
  element.dataset.colour = colours.get(speaker) ?? "stranger";
}

export function setAvatar(element, { speaker, guest }) {
  const [first] = new Intl.Segmenter().segment(speaker?.replace(/^[\p{P}\p{Sm}]+(?=.)/u, "") ?? "?");
  setText(element, guest?.replace("guest-", "") ?? first.segment.toUpperCase());
}
