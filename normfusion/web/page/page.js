// The page's state is its controls, which are mirrored in the address so that a view can be linked to.

import { follow, get, send } from "./api.js";
import * as draw from "./draw.js";

const PAGE = 25;
const FLIPS_SHOWN = 12;
const REFRESH_MS = 4000; // counts change without flips

const $ = (selector) => document.querySelector(selector);
const view = $("#view").elements;
const testify = $("#testify");
let offset = 0;
let turn = 0; // so that a slow answer never replaces a newer one
let timer;
let drawn;
let wanted = Object.fromEntries(new URLSearchParams(location.search));

function report(error) {
  $("#login").hidden = error?.status !== 401;
  $("#problem").hidden = !error || error.status === 401;
  $("#problem").textContent = error?.status ? error.message : "The service cannot be reached. Trying again.";
}

function offer(select, names, chosen, first = []) {
  const values = [...first.map(() => ""), ...names];
  if (String(values) !== String([...select.options].map((option) => option.value))) {
    chosen ??= select.value;
    select.replaceChildren(...values.map((name, at) => new Option(first[at] ?? name, name)));
  }
  if (values.includes(chosen)) select.value = chosen;
}

async function rows(population, other) {
  if (!other || other === population) {
    const asked = { population, by: view.by.value, search: view.search.value, offset, limit: PAGE + 1 };
    return [await get("ranking", asked), (frame) => draw.summary(frame, draw.title(frame), open)];
  }
  const words = view.search.value.toLowerCase();
  const { norms } = await get("comparison", { population: [population, other], limit: 1000 });
  const found = norms.filter((norm) => draw.title(norm).includes(words));
  return [found.slice(offset, offset + PAGE + 1), (norm) => draw.difference(norm, open)];
}

function show(found, drawRow, anyPopulation) {
  const focused = document.activeElement.dataset?.frame;
  $("#norms").replaceChildren(...found.slice(0, PAGE).map((each) => draw.h("li", {}, drawRow(each))));
  focus(focused);
  $("#empty").hidden = found.length > 0;
  $("#empty").textContent = anyPopulation ? "Nothing matches." : "No one has testified yet. Try a testimony.";
  $("#range").textContent = found.length ? `${offset + 1} to ${offset + Math.min(PAGE, found.length)}` : "";
  $("#previous").disabled = !offset;
  $("#next").disabled = found.length <= PAGE;
}

const focus = (frame) => [...document.querySelectorAll(".name")].find((each) => each.dataset.frame === frame)?.focus();

async function refresh() {
  const [ours, started] = [++turn, performance.now()];
  clearTimeout(timer);
  timer = null;
  try {
    const names = await get("populations");
    offer(view.population, names, wanted.population);
    offer(view.other, names, wanted.other, ["no one"]);
    wanted = {};
    const [found, drawRow] = names.length ? await rows(view.population.value, view.other.value) : [[]];
    if (ours !== turn) return;
    if (drawn !== (drawn = JSON.stringify([found, offset, names.length]))) show(found, drawRow, names.length);
    if (document.activeElement.form !== testify) testify.population.defaultValue = view.population.value;
    report(null);
  } catch (error) {
    report(error);
  }
  if (ours === turn) refreshIn(Math.max(REFRESH_MS, 5 * (performance.now() - started)));
}

function refreshIn(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(() => (document.hidden ? refreshIn(REFRESH_MS) : refresh()), milliseconds);
}

async function open({ frame, population, behavior, context }) {
  const dialog = $("#details");
  $("#details-title").textContent = `${population}: ${draw.title({ behavior, context })}`;
  dialog.lastElementChild.replaceChildren("Loading…");
  dialog.onclose = () => focus(frame);
  dialog.showModal();
  try {
    const asked = { population, behavior, context };
    const answers = await Promise.all([get("explanation", asked), get("history", asked)]);
    dialog.lastElementChild.replaceChildren(...draw.details(...answers));
  } catch (error) {
    dialog.lastElementChild.replaceChildren(error.message);
  }
}

let flippedAt = 0;
function onFlips(flips) {
  const list = $("#flips");
  for (const text of flips.slice(-FLIPS_SHOWN)) list.prepend(draw.flip(JSON.parse(text)));
  while (list.children.length > FLIPS_SHOWN) list.lastChild.remove();
  if (timer && performance.now() > flippedAt + 1000) {
    flippedAt = performance.now();
    refreshIn(100);
  }
}

$("#view").addEventListener("submit", (event) => event.preventDefault());
$("#view").addEventListener("input", (event) => {
  offset = 0;
  view.by.disabled = Boolean(view.other.value);
  history.replaceState(null, "", `?${new URLSearchParams(new FormData($("#view")))}`);
  refreshIn(event.target === view.search ? 200 : 0);
});
for (const [button, step] of [["#previous", -PAGE], ["#next", PAGE]]) {
  $(button).addEventListener("click", () => {
    offset += step;
    refresh();
  });
}

testify.addEventListener("submit", async (event) => {
  event.preventDefault();
  const said = Object.fromEntries(new FormData(testify));
  const context = said.context.split(";").filter((each) => each.trim());
  const [button, output] = [testify.querySelector("button"), testify.querySelector("output")];
  if (button.ariaBusy) return;
  [button.ariaBusy, output.value] = ["true", "Sending…"];
  try {
    await send({ ...said, context, reliability: said.reliability ? Number(said.reliability) : null });
    const frame = await get("frame", { population: said.population, behavior: said.behavior, context });
    output.value = `Counted. ${frame.believed.length ? `Believed: ${frame.believed.join(", ")}` : "No verdict"}.`;
    wanted = { population: frame.population };
    refresh();
  } catch (error) {
    output.value = error.message.replace(/^event 0: /, "");
  }
  button.ariaBusy = null;
});

$("#login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", event.target.token.value.trim());
  refresh();
});

view.search.value = wanted.search ?? "";
view.by.value = wanted.by ?? "count";
refresh();
follow(onFlips, (state) => ($("#connection").textContent = state));
