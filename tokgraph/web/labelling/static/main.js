// Starts the page, keeps it current, and switches between its two views.

import "./ask.js";
import "./progress.js";
import { $, write } from "./dom.js";
import { search } from "./review.js";
import { change, onState, state, takeToken } from "./server.js";

const POLL_MS = 700;

async function open(view) {
  for (const name of ["ask", "review"]) {
    $(name).hidden = name !== view;
    $(`to-${name}`).setAttribute("aria-pressed", name === view);
  }
  if (view === "ask") document.activeElement.blur(); // or Enter would press this button again
  if ((await change("state")) && view === "review") search();
}

async function poll() {
  if (!document.hidden || !state) await change("state");
  setTimeout(poll, POLL_MS);
}

onState(() => {
  $("page").hidden = false;
  write(
    $("title"),
    (document.title = `Labelling ${state.data.split(/[\\/]/).at(-1) || state.data}`),
  );
});

$("to-ask").onclick = () => open("ask");
$("to-review").onclick = () => open("review");
// A button that was clicked gives up the focus, so that Enter still accepts the guess.
document.addEventListener(
  "click",
  (event) => event.detail && event.target.closest("button")?.blur(),
);
document.addEventListener("visibilitychange", () => change("state"));
addEventListener("hashchange", () => (takeToken(), change("state")));
takeToken();
poll();
