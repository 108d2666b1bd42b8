// Building elements. Strings only ever become text nodes, so a user's markup stays text.

export const $ = (id) => document.getElementById(id);

export function el(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

// Replaces the children only if `cause` has changed, so that focus and selections outlast a poll.
const causes = new WeakMap();
export function draw(node, cause, children) {
  const written = JSON.stringify(cause);
  if (causes.get(node) === written) return;
  causes.set(node, written);
  node.replaceChildren(...[children()].flat(Infinity).filter(Boolean));
}

export const write = (node, text) => draw(node, text, () => text);
export const number = (n) => n.toLocaleString("en");
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;

// A class's name. A line may break after an underscore.
export const named = (name) =>
  el(
    "bdi",
    {},
    name.split(/(?<=_)/).map((part, n) => [n > 0 && el("wbr"), part]),
  );

// An answer, as the API has it, in words.
export function worded(answer) {
  if (!Array.isArray(answer)) return answer ?? "not labelled";
  return answer.length ? answer.map((name, n) => [n > 0 && ", ", named(name)]) : "none of these";
}
