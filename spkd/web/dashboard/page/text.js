// Numbers and the daemon's sentences, as the page words them.

export function clock(seconds) {
  const whole = Math.round(seconds);
  const two = (number) => String(number).padStart(2, "0");
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}`;
}

export function duration(seconds) {
  const [size, unit] = [[86400, "days"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.round(seconds / size)} ${unit}`;
}

export const percent = (share) => `${Math.round(100 * share)}%`;

export const naturalOrder = new Intl.Collator(undefined, { numeric: true }).compare;

// The commands whose job the page does itself, in brackets or in a closing clause.
const COMMAND = "`spkd (?:enroll|pause|resume|speakers|status)[^`]*`";
const TERMINAL_HINT = new RegExp(` \\(${COMMAND}\\)|[:;] [^:;()]*${COMMAND}[^:;]*$`, "g");

// The daemon writes for a terminal: in lower case, without a full stop, and with commands to type.
export const sentence = (reason) =>
  reason.replace(TERMINAL_HINT, "").replace(/^./, (first) => first.toUpperCase()).replace(/[^.]$/, "$&.");
