// The WebSocket that brings the dashboard's state. It notices a stall, and reconnects by itself.

import { NO_ANSWER, NO_TOKEN, isServedByDaemon, isTokenRefused, openSocket } from "./http.js";

const RETRY_MS = 1000;
const STALLED_MS = 3000; // States come several times a second.
const STALLED = "the dashboard is not answering: check the connection to it";
const CLOSED = isServedByDaemon
  ? "the daemon cannot be reached: if it has stopped, run `spkd serve --http` again"
  : "the dashboard cannot be reached: if it has stopped, run `spkd dashboard` again and open the address it prints";

const pending = new Map();
let socket; // null while there is no connection
let lastId = 0;
let connection = new AbortController();

// Aborts a request when the connection is lost, since its answer would never come either.
export const untilLoss = () => connection.signal;

export function connect(onState, onLoss) {
  const opened = openSocket(["dashboard"]);
  let watchdog = setTimeout(lose, STALLED_MS, STALLED);

  opened.onclose = async () => lose((await isTokenRefused()) ? NO_TOKEN : CLOSED);
  opened.onmessage = ({ data }) => {
    socket = opened;
    clearTimeout(watchdog);
    watchdog = setTimeout(lose, STALLED_MS, STALLED);
    const message = JSON.parse(data);
    if (message.type === "state") onState(message);
    else if ("id" in message) settle(message);
    else lose(message.code === "unavailable" ? CLOSED : message.reason);
  };

  function lose(reason) {
    if (!opened.onclose) return;
    clearTimeout(watchdog);
    socket = opened.onclose = opened.onmessage = null;
    opened.close(); // which cancels an enrollment
    abandonRequests();
    onLoss(reason);
    setTimeout(connect, RETRY_MS, onState, onLoss);
  }
}

// Returns the request's id, and a promise of its value.
export function request(type, fields = {}) {
  const id = ++lastId;
  if (!socket) return { id, answer: Promise.reject(new Error("there is no connection to the dashboard")) };
  socket.send(JSON.stringify({ type, id, fields }));
  return { id, answer: new Promise((resolve, reject) => pending.set(id, { resolve, reject })) };
}

function abandonRequests() {
  for (const id of [...pending.keys()]) settle({ type: "error", id, reason: NO_ANSWER });
  connection.abort();
  connection = new AbortController();
}

function settle({ type, id, value, reason }) {
  if (type === "result") pending.get(id)?.resolve(value);
  else pending.get(id)?.reject(new Error(reason));
  pending.delete(id);
}
