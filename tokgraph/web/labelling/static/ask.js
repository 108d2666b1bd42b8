// One text at a time. Digits and arrows answer; letters only ever type, so a word labels nothing.

import { answer, classNames, undo } from "./answers.js";
import { $, draw, el, named, worded } from "./dom.js";
import { change, onState, state } from "./server.js";

const KEYS = 9;
const LONG_TEXT = 400;
// The guess and the keys are settled once for a text: they must not change under a finger.
let shown = { id: null };
let highlighted = 0;

const plain = (name) => name.toLowerCase().replaceAll("_", " ").trim().replace(/\s+/g, " ");
const key = (name) => el("kbd", { class: "no-phone" }, name);
const give = (labels) => state.text && answer(state.text, null, labels);

function settle() {
  const names = classNames();
  const { id, guess } = state.text ?? {};
  if (shown.id !== id || shown.names !== JSON.stringify(names)) {
    const chosen = shown.id === id ? shown.chosen.filter((name) => names.includes(name)) : [];
    const likeliest = names.length > KEYS ? (guess?.likeliest ?? []) : [];
    const keyed = [...new Set([...likeliest, ...names])].slice(0, KEYS);
    shown = { id, names: JSON.stringify(names), keyed, chosen, guess: null };
  }
  shown.guess ??= guess?.labels;
}

function choose(name) {
  if (!state.several) return give([name]);
  const others = shown.chosen.filter((one) => one !== name);
  shown.chosen = others.length < shown.chosen.length ? others : [...others, name];
  render();
}

function accept() {
  const labels = state.several && shown.chosen.length ? shown.chosen : shown.guess;
  if (labels) give(labels);
}

// The classes with all the typed words, the closest first. The last may be a class to add.
function matches() {
  const typed = plain($("find").value);
  if (!typed) return [];
  const rank = (name) => (plain(name) === typed ? 0 : plain(name).startsWith(typed) ? 1 : 2);
  const found = classNames()
    .filter((name) => typed.split(" ").every((word) => plain(name).includes(word)))
    .sort((a, b) => rank(a) - rank(b));
  const isNew = !found.length || rank(found[0]) > 0;
  const known = found.slice(0, 24).map((name) => ({ name }));
  return isNew ? [...known, { name: $("find").value.trim().replace(/\s+/g, " "), isNew }] : known;
}

async function pick({ name, isNew }) {
  const id = shown.id;
  if (isNew && !(await change("add", { name }))) return;
  if (isNew) name = classNames().at(-1);
  leaveFinder();
  if (id === shown.id) choose(name);
}

function leaveFinder() {
  $("find").value = "";
  $("find").blur();
  render();
}

function classButton(name, digit) {
  const description = digit && state.classes.find((one) => one.name === name).description;
  const pressed = state.several ? { "aria-pressed": shown.chosen.includes(name) } : {};
  const words = el(
    "span",
    {},
    named(name),
    description && el("small", { dir: "auto" }, description),
  );
  return el("button", { ...pressed, onclick: () => choose(name) }, digit && key(`${digit}`), words);
}

function guessLine() {
  const chosen = state.several && shown.chosen.length > 0;
  if (!state.text) return el("span", { class: "muted" }, "Review the labels, or save the model.");
  if (chosen || shown.guess) {
    const labels = el("b", {}, worded(chosen ? shown.chosen : shown.guess));
    const button = el("button", { id: "accept", onclick: accept }, key("Enter"), " ", labels);
    return [el("span", { class: "muted" }, chosen ? "Save as" : "The model's guess"), button];
  }
  const hint = !state.classes.length
    ? "Type a class for this text, and press Enter."
    : state.model.busy && state.classes.length > 1
      ? "A guess is on its way. You need not wait for it."
      : "The model guesses once it can tell two classes apart.";
  return el("span", { class: "muted" }, hint);
}

function render() {
  settle();
  const text = state.text?.text ?? "Every text has an answer.";
  draw($("text"), text, () => {
    $("text").scrollTop = 0;
    $("text").scrollIntoView({ block: "nearest" }); // the last class may have been far below it
    return text;
  });
  $("text").classList.toggle("long", text.length > LONG_TEXT);
  $("question").hidden = !state.text;
  $("none").disabled = $("skip").disabled = !state.text;
  $("several").checked = state.several;
  $("find").placeholder = state.classes.length ? "Type to find or add a class" : "Type a class";

  const cause = [shown, state.several];
  const others = classNames().filter((name) => !shown.keyed.includes(name));
  others.sort((a, b) => a.localeCompare(b));
  draw($("guess"), [cause, !shown.guess && state.model.busy], guessLine);
  draw($("keyed"), cause, () => shown.keyed.map((name, n) => classButton(name, n + 1)));
  draw($("others"), cause, () => state.text && others.map((name) => classButton(name)));

  const found = matches();
  $("matches").hidden = !found.length;
  $("keyed").hidden = $("others").hidden = found.length > 0;
  $("find").setAttribute("aria-expanded", found.length > 0);
  $("find").setAttribute("aria-activedescendant", found.length ? `match-${highlighted}` : "");
  draw($("matches"), [found, highlighted], () =>
    found.map((match, n) => {
      const about = { id: `match-${n}`, role: "option", "aria-selected": n === highlighted };
      const words = el("span", {}, match.isNew && "New class: ", named(match.name));
      return el("button", { ...about, tabindex: -1, onclick: () => pick(match) }, words);
    }),
  );
}

function onFinderKey(event) {
  const found = matches();
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Escape") leaveFinder();
  else if (event.key === "Enter" && !event.repeat) {
    if (found.length) pick(found[Math.min(highlighted, found.length - 1)]);
    else leaveFinder();
  } else if (step && found.length) {
    highlighted = (highlighted + step + found.length) % found.length;
    render();
  } else return;
  event.preventDefault();
}

function onKey(event) {
  if (!state || $("ask").hidden || event.isComposing) return;
  if (event.target === $("find")) return onFinderKey(event);
  const isUndo = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key === "z";
  if (!isUndo && (event.ctrlKey || event.metaKey || event.altKey)) return;
  const name = /^[1-9]$/.test(event.key) && shown.keyed[event.key - 1];
  const action = name
    ? () => choose(name)
    : {
        0: () => give([]),
        ArrowRight: () => give("skipped"),
        ArrowLeft: undo,
        Enter: !event.target.closest("button") && accept,
        "/": () => $("find").focus(),
      }[isUndo ? "ArrowLeft" : event.key];
  if (action) {
    event.preventDefault();
    if (!event.repeat) action(); // a key that is held down would label texts unseen
  } else if (/^\p{L}$/u.test(event.key)) $("find").focus();
}

document.addEventListener("keydown", onKey);
$("find").oninput = () => ((highlighted = 0), render());
$("none").onclick = () => give([]);
$("skip").onclick = () => give("skipped");
$("undo").onclick = undo;
$("several").onchange = () => change("mode", { several: $("several").checked });
onState(render);
