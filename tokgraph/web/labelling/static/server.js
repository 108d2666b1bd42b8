// Calls to the server, one at a time, so that no answer overtakes another.

import { $, write } from "./dom.js";

const OFFLINE = "The server does not answer. What was saved is safe: run the command again.";
const LOCKED = "This tab has no valid key. Open the address that the command printed.";
const listeners = [];
let queue = Promise.resolve();

export let state = null;
export const onState = (listener) => listeners.push(listener);

// The address carries the token once. Kept for this origin alone, it also lets in further tabs.
export function takeToken() {
  if (location.hash.length > 1) localStorage.setItem("token", location.hash.slice(1));
  history.replaceState(null, "", location.pathname);
}

export function warn(id, message) {
  write($(id), message);
  $(id).hidden = !message;
}

// The server's answer, or null after showing why there is none.
export function call(name, body = {}) {
  return (queue = queue.then(() => send(name, body)));
}

// As `call`, for those that answer with the state. `done` runs before the page is redrawn.
export async function change(name, body, done) {
  const answer = await call(name, body);
  if (!answer) return false;
  if (name !== "state") warn("error", "");
  state = answer;
  done?.();
  for (const listener of listeners) listener();
  return true;
}

async function send(name, body) {
  try {
    const response = await fetch(`api/${name}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${localStorage.getItem("token")}` },
      body: JSON.stringify(body),
    });
    const answer = await response.json();
    const lasts = name === "state" && !response.ok;
    warn("offline", response.status === 401 ? LOCKED : lasts ? answer.error : "");
    if (response.ok) return answer;
    if (response.status !== 401 && !lasts) warn("error", `Nothing was changed. ${answer.error}`);
  } catch {
    warn("offline", OFFLINE);
  }
  return null;
}
