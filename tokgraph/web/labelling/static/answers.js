// Giving an answer and taking it back, from either view.

import { $, el, worded } from "./dom.js";
import { change, onState, state } from "./server.js";

const history = [];
let waiting = false;

// While one is on its way, another is dropped: it would be for a text that nobody has seen.
async function send(body, done) {
  if (waiting) return false;
  waiting = true;
  const saved = await change("answer", body, done);
  waiting = false;
  if (!saved) await change("state");
  return saved;
}

export function answer({ id, text }, before, after) {
  return send({ id, before, after }, () => {
    history.push({ id, text, before, after });
    report("Saved as ", after, text);
  });
}

export async function undo() {
  const last = history.at(-1);
  if (!last || waiting) return;
  const { id, text, before, after } = last;
  const saved = await send({ id, before: after, after: before }, () => {
    history.pop();
    report("Took back ", after, text);
  });
  if (!saved && $("offline").hidden) history.pop(); // changed elsewhere; the earlier ones are not
}

// Keeps the earlier answers possible to undo after a class has another name.
export function renamed(old, name) {
  const follow = (labels) =>
    Array.isArray(labels) ? [...new Set(labels.map((one) => (one === old ? name : one)))] : labels;
  for (const step of history) [step.before, step.after] = [follow(step.before), follow(step.after)];
}

function report(what, labels, text) {
  const letters = [...text.slice(0, 200)];
  const start = letters.length > 60 ? `${letters.slice(0, 60).join("")}…` : text;
  const parts = [what, el("b", {}, worded(labels)), ": ", el("bdi", {}, start)];
  $("saved").replaceChildren(...parts);
}

export const classNames = () => state.classes.map(({ name }) => name);

onState(() => ($("undo").disabled = !history.length));
