// Elements from data. Strings only ever become text nodes, so users' text stays text.

const SVG = new Set(["svg", "path", "text"]);
const ATOMS = ["obligatory", "optional", "impermissible"];

export function h(tag, attributes, ...children) {
  const node = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") node.addEventListener("click", value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

const own = (text) => h("bdi", {}, text);
const range = ([low, high]) => `${low.toFixed(2)} to ${high.toFixed(2)}`;
const counted = (count, one, many) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
export const title = ({ behavior, context }) => (context.length ? `${behavior} (${context.join(", ")})` : behavior);

function leading({ believed, mass, intervals }) {
  const choices = believed.length ? believed : Object.keys(intervals);
  const heaviest = choices.reduce((best, each) => ((mass[each] ?? 0) > (mass[best] ?? 0) ? each : best));
  return believed.find((each) => ATOMS.includes(each)) ?? heaviest;
}

function bar(name, [low, high]) {
  const span = h("span", {});
  Object.assign(span.style, { left: `${100 * low}%`, width: `${100 * (high - low)}%` });
  return h("div", { class: `bar ${name}` }, name, h("div", { class: "track" }, span), range([low, high]));
}

// A frame's name and words, and then its bars.
export function summary(frame, name, open, status = leading(frame)) {
  const tally = Object.entries(frame.tally).sort((a, b) => b[1] - a[1]);
  const verdict = frame.believed.length ? leading(frame) : frame.count ? "no verdict" : "no evidence";
  return [
    h("div", {},
      h("button", { class: "name", type: "button", "data-frame": frame.frame, onclick: () => open(frame) }, own(name)),
      h("div", {}, h("b", {}, verdict), frame.standing && h("span", { class: `standing ${frame.standing}` }, frame.standing)),
      h("small", {}, counted(frame.count, "testimony", "testimonies"), tally.length ? ": " : "",
        tally.map(([said, count]) => `${count.toLocaleString("en")} ${said}`).join(", "))),
    h("div", {}, h("small", {}, `Is it ${status}?`),
      bar("verdict", frame.intervals[status]), bar("consensus", frame.consensus[status])),
  ];
}

export function difference(norm, open) {
  return [
    h("h3", {}, own(title(norm)), " ", h("small", {}, `They differ by ${norm.difference.toFixed(2)}`)),
    ...Object.values(norm.frames).flatMap((frame) => summary(frame, frame.population, open, norm.status)),
  ];
}

export function flip(each) {
  return h("li", {},
    h("b", {}, `${each.truth ? "▲ now" : "▽ no longer"} ${each.status}`), ": ", own(title(each)),
    h("small", {}, own(each.population), `, after ${counted(each.count, "testimony", "testimonies")}`));
}

function table(header, rows) {
  return h("div", { class: "scroll", tabindex: 0 }, h("table", {},
    h("tr", {}, header.map((cell) => h("th", { scope: "col" }, cell))),
    rows.map((row) => h("tr", {}, row.map((cell) => h("td", {}, own(String(cell))))))));
}

function chart({ counts, verdict, consensus, threshold, status }) {
  const last = Math.max(1, counts.at(-1));
  const point = (count, value) => `${36 + (590 * count) / last},${190 - 180 * value}`;
  const line = (values) => values.map((value, at) => point(counts[at], value));
  const band = [...line(consensus.map((each) => each[0])), ...line(consensus.map((each) => each[1])).reverse()];
  const label = `Whether it is ${status}: the consensus narrows to ${range(consensus.at(-1))}`;
  return h("svg", { viewBox: "0 0 640 215", role: "img", "aria-label": label },
    h("path", { class: "band", d: `M${band.join("L")}Z` }),
    h("path", { class: "score", d: `M${line(verdict.map(([low, high]) => (low + high) / 2)).join("L")}` }),
    h("path", { class: "rule threshold", d: `M${point(0, threshold)}L${point(last, threshold)}` }),
    h("path", { class: "rule", d: `M${point(0, 1)}L${point(0, 0)}L${point(last, 0)}` }),
    [0, 0.5, 1].map((value) => h("text", { x: 30, y: 195 - 180 * value, "text-anchor": "end" }, String(value))),
    h("text", { x: 626, y: 208, "text-anchor": "end" }, counted(counts.at(-1), "testimony", "testimonies")));
}

export function details(why, history) {
  const said = (event) => event.status ?? Object.entries(event.mass).map((pair) => pair.join(" ")).join(", ");
  const flips = why.last_flips.map((each) => `${each.truth ? "now" : "no longer"} ${each.status}`).join(", ");
  const cause = why.cause?.speaker ? [own(why.cause.speaker), ` said ${said(why.cause)}`] : "a testimony was retracted";
  const repeaters = Object.entries(why.repeaters).map(([name, count]) => `${name} (${count})`).join(", ");
  return [
    h("h3", {}, `Is it ${history.status}?`),
    chart(history),
    h("small", {}, `The band is the consensus. The line is the verdict's score, true from the dotted ${history.threshold}.`),
    h("h3", {}, "Why"),
    table(["status", "truth", "verdict", "consensus", `would flip with (at ${why.reliability})`], why.norms.map((norm) => [
      norm.status, norm.truth, range(norm.interval), range(why.frame.consensus[norm.status]),
      norm.to_flip ? `${norm.to_flip} more ${norm.flipped_by}` : "over 100 million",
    ])),
    h("ul", {}, why.norms.flatMap((norm) => norm.derivations).map((text) => h("li", {}, h("small", {}, text)))),
    h("p", {}, `${counted(why.speakers, "speaker", "speakers")}; conflict ${why.conflict.toFixed(2)}. `,
      repeaters && ["Heaviest repeaters: ", own(repeaters), ". "],
      why.cause && [`Last flip: ${flips}, when `, cause, "."].flat()),
    h("h3", {}, "The latest testimony"),
    table(["speaker", "said", "reliability", "discourse", "time"], why.testimonies.map((event) => [
      event.speaker, said(event), event.reliability, event.discourse ?? "", new Date(event.time).toLocaleString(),
    ])),
  ];
}
