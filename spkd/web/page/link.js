// The connection to `spkd dashboard`, which comes back by itself.

const RETRY_MS = 1000;
const LOST = "the dashboard has stopped: run `spkd dashboard` again, and open the address it prints";
const AWAY = { health: null, problem: LOST, streams: [], talk: [], voices: [] };

const waiting = new Map();
let socket;
let lastId = 0;

export function connect(onState) {
  socket = new WebSocket(new URL("live", location.href.replace(/^http/, "ws")));
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (message.type === "state") onState(message);
    else settle(message);
  };
  socket.onclose = () => {
    for (const id of [...waiting.keys()]) settle({ type: "error", id, reason: LOST });
    onState(AWAY);
    setTimeout(connect, RETRY_MS, onState);
  };
}

export function ask(type, fields = {}) {
  if (socket.readyState !== WebSocket.OPEN) return Promise.reject(new Error(LOST));
  const id = ++lastId;
  socket.send(JSON.stringify({ type, id, fields }));
  return new Promise((resolve, reject) => waiting.set(id, { resolve, reject }));
}

export function callOff() {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type: "cancel" }));
}

function settle({ type, id, value, reason }) {
  if (type === "result") waiting.get(id)?.resolve(value);
  else waiting.get(id)?.reject(new Error(reason));
  waiting.delete(id);
}
