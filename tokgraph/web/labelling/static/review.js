// The list of answers, to search and correct, and the list of classes.

import { answer, classNames, renamed } from "./answers.js";
import { $, count, draw, el, named, number, worded, write } from "./dom.js";
import { call, change, onState, state } from "./server.js";

const PAGE_ROWS = 50;
const TYPING_MS = 150;
const FILTERS = {
  all: "All answers",
  none: "None of these",
  skipped: "Skipped",
  unlabelled: "Not labelled yet",
};
const DOUBTED_FIRST =
  "Likely mistakes come first. Many are just hard, so read before you change one.";
let start = 0;
let asked = 0;
let typing;

// The list is fetched only when asked for, so that rows do not move while they are corrected.
export async function search(from = 0) {
  const { show = "all", name = "" } = JSON.parse($("show").value || "{}");
  const turn = ++asked;
  const found = await call("review", { query: $("query").value, show, name, start: from });
  if (!found || turn !== asked) return;
  start = from;
  const shown =
    found.n > PAGE_ROWS ? `${number(from + 1)} to ${number(from + found.rows.length)} of ` : "";
  const order = found.rows.some((row) => row.looks_like) ? DOUBTED_FIRST : "";
  write($("found"), `${shown}${count(found.n, "text")}. ${order}`);
  $("rows").replaceChildren(...found.rows.map(item));
  $("earlier").hidden = from === 0;
  $("later").hidden = from + PAGE_ROWS >= found.n;
}

function item(row) {
  const labels = Array.isArray(row.answer) ? row.answer : [];
  const several = state.several || labels.length > 1;
  const option = (value, words) => el("option", { value: JSON.stringify(value) }, words);
  const node = el("li");

  async function save(after) {
    const saved = await answer(row, row.answer, after);
    const next = item(saved ? { ...row, answer: after, looks_like: null } : row);
    node.replaceWith(next);
    next.querySelector("select").focus();
    if (!saved) search(start);
  }

  const adding = several && labels.length > 0;
  const select = el(
    "select",
    { "aria-label": "Label", onchange: () => save(JSON.parse(select.value)) },
    (adding || !row.answer) && option(row.answer, adding ? "Add a class…" : "Choose…"),
    classNames()
      .filter((name) => !(adding && labels.includes(name)))
      .map((name) => option(adding ? [...labels, name] : [name], name)),
    option([], "(none of these)"),
    option("skipped", "(skipped)"),
  );
  select.value = JSON.stringify(row.answer);
  const chips =
    adding &&
    labels.map((name) => {
      const onclick = () => save(labels.filter((one) => one !== name));
      return el("button", { "aria-label": `Remove ${name}`, onclick }, named(name), " ×");
    });
  const agree = el("button", { onclick: () => save(row.looks_like) }, "Change to that");
  const doubt =
    row.looks_like && el("span", {}, "Looks like ", el("b", {}, worded(row.looks_like)));
  node.append(
    el(
      "div",
      {},
      el("div", { class: "text", dir: "auto" }, row.text),
      doubt && el("div", { class: "row note warn" }, doubt, agree),
    ),
    el(
      "div",
      { class: "row" },
      chips,
      select,
      el("span", { class: "printed" }, worded(row.answer)),
    ),
  );
  return node;
}

async function rename(name, typed) {
  const wanted = typed.trim().replace(/\s+/g, " ");
  const other = classNames().find(
    (one) => one !== name && one.toLowerCase() === wanted.toLowerCase(),
  );
  const size = count(state.classes.find((one) => one.name === name).n, "text");
  const question = `Merge “${name}” and its ${size} into “${other}”? This cannot be undone.`;
  if (wanted === name || (other && !confirm(question))) return;
  const to = other ?? wanted;
  if (await change("rename", { name, to, merge: Boolean(other) }, () => renamed(name, to)))
    search();
}

function classForm({ name, n }) {
  const about = { value: name, dir: "auto", maxlength: 200, required: "" };
  const input = el("input", { ...about, "aria-label": `Name of ${name}` });
  const onsubmit = (event) => (event.preventDefault(), rename(name, input.value));
  const onclick = async () => (await change("remove", { name })) && search();
  const remove = el("button", { type: "button", onclick }, "Remove");
  const size = el("span", { class: "muted" }, count(n, "text"));
  return el(
    "form",
    { class: "row", onsubmit },
    input,
    el("button", {}, "Rename"),
    n ? size : remove,
  );
}

onState(() => {
  if ($("review").hidden) return;
  draw($("class-list"), state.classes, () => state.classes.map(classForm));
  const chosen = $("show").value;
  const option = (filter, words) => el("option", { value: JSON.stringify(filter) }, words);
  draw($("show"), classNames(), () => [
    Object.entries(FILTERS).map(([show, words]) => option({ show }, words)),
    el(
      "optgroup",
      { label: "Class" },
      classNames().map((name) => option({ show: "class", name }, name)),
    ),
  ]);
  if ($("show").value !== chosen && [...$("show").options].some(({ value }) => value === chosen)) {
    $("show").value = chosen;
  }
});

$("query").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_MS);
};
$("show").onchange = () => search();
$("earlier").onclick = () => (search(start - PAGE_ROWS), scrollTo(0, 0));
$("later").onclick = () => (search(start + PAGE_ROWS), scrollTo(0, 0));
$("add").onsubmit = async (event) => {
  event.preventDefault();
  if (await change("add", { name: $("new-class").value }, () => $("add").reset())) search(start);
};
