// Beside either view: the counts, the estimate and its curve, and the two outputs.

import { $, count, draw, el, named, number, percent, svg, write } from "./dom.js";
import { change, onState, state } from "./server.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [288, 140, 36, 282, 8, 118];
const MANY_CLASSES = 9;

function estimate({ estimate: found }) {
  if (!found) {
    const when = "It shows after about 40 labels, once most classes have two.";
    return el("span", { class: "note" }, when);
  }
  const what = found.micro_f1 === null ? "" : " have all their labels right";
  const lines = [
    `95% interval, from ${count(found.n, "text")} drawn at random.`,
    ` Always giving the commonest answer scores ${percent(found.baseline)}.`,
  ];
  return [
    el("b", { class: "lead" }, percent(found.accuracy)),
    `${what} (${percent(found.low)} to ${percent(found.high)})`,
    el("span", { class: "note" }, lines),
  ];
}

function curve(points) {
  if (points.length < 2) return null;
  const [first, last] = [points[0], points.at(-1)];
  const x = (n) =>
    LEFT + ((RIGHT - LEFT) * (n - first.n_labelled)) / (last.n_labelled - first.n_labelled);
  const y = (share) => BOTTOM - (BOTTOM - TOP) * share;
  const along = (name) => points.map((point) => `${x(point.n_labelled)},${y(point[name])}`);
  const words = (text, left, top, anchor) =>
    svg("text", { x: left, y: top, "text-anchor": anchor }, text);
  const ends = [first, last].map(
    (point) => `${percent(point.accuracy)} at ${count(point.n_labelled, "label")}`,
  );
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `From ${ends.join(" to ")}` },
    svg("polygon", {
      class: "band",
      points: [...along("high"), ...along("low").reverse()].join(" "),
    }),
    [0, 0.25, 0.5, 0.75, 1].map((share) => [
      svg("line", { class: "grid", x1: LEFT, x2: RIGHT, y1: y(share), y2: y(share) }),
      words(percent(share), LEFT - 5, y(share) + 4, "end"),
    ]),
    svg("polyline", { class: "line", points: along("accuracy").join(" ") }),
    svg("circle", { cx: RIGHT, cy: y(last.accuracy), r: 3.5 }),
    words(number(first.n_labelled), LEFT, HEIGHT - 6, "start"),
    words(count(last.n_labelled, "label"), RIGHT, HEIGHT - 6, "end"),
  );
}

function modelLine({ starting, exists, problem, n_labelled, n_read, n_pool, notes }) {
  if (problem) return `The model has stopped, but labels are still saved. ${problem}`;
  if (starting) return "The model is loading. The first time, it is also downloaded.";
  const source = n_labelled ? count(n_labelled, "label") : "the classes' names";
  const reading =
    n_read < n_pool && `It has read ${number(n_read)} of ${count(n_pool, "text")} to choose from.`;
  const learned = exists
    ? `The model has learned from ${source}.`
    : "The model waits for labels of two classes.";
  return [learned, reading, ...notes].filter(Boolean).join(" ");
}

function sizes({ classes, n_none }) {
  const rows = classes.length > MANY_CLASSES ? classes.toSorted((a, b) => b.n - a.n) : [...classes];
  if (n_none) rows.push({ name: "(none of these)", n: n_none });
  const most = Math.max(1, ...rows.map(({ n }) => n));
  return rows.map(({ name, n }) => {
    const bar = el("span", { class: "bar" });
    bar.style.setProperty("--share", n / most);
    return [named(name), el("span", { class: "number" }, number(n)), bar];
  });
}

function job({ state: stage, message }) {
  const kind = { done: "good", failed: "warn", busy: "" }[stage];
  return message && el("p", { class: `callout note ${kind}` }, message);
}

onState(() => {
  const skipped = state.n_skipped ? `, ${number(state.n_skipped)} skipped` : "";
  write($("n-labelled"), count(state.n_labelled, "label"));
  write($("totals"), `in ${state.labels}${skipped}; ${count(state.n_left, "text")} left`);
  draw($("estimate"), state.estimate, () => estimate(state));
  draw($("curve"), state.curve, () => curve(state.curve));
  write($("model"), modelLine(state.model));
  $("model").classList.toggle("warn", Boolean(state.model.problem));
  draw($("sizes"), [state.classes, state.n_none], () => sizes(state));
  draw($("jobs"), state.outputs, () => Object.values(state.outputs).map(job));
  for (const [output, { path, state: stage }] of Object.entries(state.outputs)) {
    Object.assign($(`write-${output}`), {
      title: `To ${path}`,
      disabled: stage === "busy",
      onclick: () => change("write", { output }),
    });
  }
});
