// Draws the Model view.

import { connect, element, select, words } from "../page";
import { fit, spellBytes, verdict } from "./fit";
import type { FromPage, Layer, Model, ToPage } from "./messages";

const GPUS = [4, 6, 8, 11, 12, 16, 20, 24, 32, 40, 48, 80, 96, 141, 192];
const PARTS = ["Parameters", "Gradients", "Optimizer state", "Activations"];
const FIRST_ROWS = 40;

let shown: ToPage | undefined;
let chosen = 0;
let batch: number | null = null;
/** The layers that the user has opened or closed. */
const toggled = new Map<string, boolean>();

const send = connect<ToPage, FromPage>((message) => {
  if (message.fresh || !shown) {
    [chosen, batch] = [message.chosen, null];
    toggled.clear();
  }
  shown = message;
  draw();
});
send("ready");

function draw(): void {
  if (!shown) return;
  if (chosen >= shown.models.length) chosen = 0;
  const model = shown.models[chosen];
  const focused = document.activeElement?.id;
  const nothing = shown.problem ?? "No model was found in this file.";
  document.body.replaceChildren(
    ...(model
      ? [drawHeading(shown, model), drawFit(shown, model), ...drawLayers(model)]
      : [element("p", "dim", nothing)]),
  );
  if (focused) document.getElementById(focused)?.focus();
}

function drawHeading({ models }: ToPage, { name, layers: [whole] }: Model): HTMLElement {
  const names = models.map((it) => it.name);
  const pick = choice("model", names, chosen, (at) => {
    [chosen, batch] = [at, null];
    toggled.clear();
  });
  pick.ariaLabel = "Model";
  const count = `${whole?.parameters?.toLocaleString("en") ?? "an unknown number of"} parameters`;
  const facts = [whole?.kind, count, whole?.status].filter(Boolean).join(" · ");
  return element("header", "", models.length > 1 ? pick : element("b", "", name), facts);
}

function drawFit(page: ToPage, { memory, setting }: Model): HTMLElement {
  const room = page.gpu * 2 ** 30;
  const found = fit(memory, batch, room);
  const sizes = GPUS.map((it) => `${it} GiB`);
  const gpu = choice("gpu", sizes, GPUS.indexOf(page.gpu), (at) => {
    send({ gpu: (page.gpu = GPUS[at] ?? page.gpu) });
  });
  const controls = [element("label", "", "GPU", gpu)];
  if (memory.per_sample && !("batch" in memory.sizes)) {
    controls.push(number("Batch", batch ?? memory.batch_size, (size) => (batch = size)));
  }
  for (const [name, size] of Object.entries(memory.sizes)) {
    controls.push(number(name, size, (given) => send({ sizes: { [name]: given } })));
  }

  const known = [...found.parts.slice(0, 3), found.parts[3] ?? memory.known_activations];
  const segments = known.map((size, at) => {
    const segment = element("span", `part${at}`);
    segment.style.width = `${(100 * (size ?? 0)) / Math.max(room, found.total)}%`;
    return segment;
  });
  const bar = element("div", "bar", ...segments.filter((_, at) => known[at]));
  if (found.total > room) {
    const limit = bar.appendChild(element("i", "limit"));
    limit.style.left = `${(100 * room) / found.total}%`;
  }
  const legend = found.parts.map((size, at) => {
    const least = known[at] ? `${spellBytes(known[at])} or more` : "unknown";
    const text = element("b", "", size === null ? least : spellBytes(size));
    return element("li", "", element("i", `part${at}`), `${PARTS[at]} `, text);
  });

  const word = verdict(found, room);
  const total = `${found.isComplete ? "" : "at least "}${spellBytes(found.total)}`;
  const largest = found.largestBatch?.toLocaleString("en");
  const answer = element(
    "p",
    "answer",
    element("b", word.toLowerCase().replaceAll(" ", "-"), word),
    `: ${total} of ${page.gpu} GiB.`,
    largest && found.largestBatch ? ` The largest batch is at most ${largest}.` : "",
  );
  const gaps = memory.left_out.map((text) => element("li", "", words(text)));
  return element(
    "section",
    "",
    element("div", "controls", ...controls, element("span", "dim", setting)),
    answer,
    bar,
    element("ul", "legend", ...legend),
    element("div", "gaps dim", element("span", "", "Left out:"), element("ul", "", ...gaps)),
  );
}

function drawLayers({ layers, memory, gradients }: Model): HTMLElement[] {
  const hasGradients = layers.some((it) => it.gradient);
  const titles = ["Layer", "Output", "Parameters", "Activations", "Gradient"];
  const head = titles.slice(0, hasGradients ? 5 : 4).map((it) => element("th", "", it));
  const rows = [element("tr", "", ...head)];
  let depth = 1;
  while (depth < 20 && layers.filter((it) => it.depth <= depth + 1).length <= FIRST_ROWS) depth++;
  let closedAt = Infinity;
  for (const [at, layer] of layers.entries()) {
    if (layer.depth > closedAt) continue;
    const isOpen = toggled.get(layer.name) ?? layer.depth < depth;
    closedAt = isOpen ? Infinity : layer.depth;
    const hasChildren = (layers[at + 1]?.depth ?? 0) > layer.depth;
    rows.push(drawLayer(layer, at, hasChildren ? isOpen : undefined, hasGradients));
  }
  const isOther = batch !== null && batch !== memory.batch_size;
  const notes = [
    gradients,
    isOther && `The table is for the program's batch of ${memory.batch_size}.`,
  ];
  return [
    ...notes.flatMap((text) => (text ? [element("p", "note", words(text))] : [])),
    element("table", "", ...rows),
  ];
}

function drawLayer(layer: Layer, at: number, isOpen: boolean | undefined, hasGradients: boolean) {
  const { name, kind, depth, output, parameters, status, activations, gradient } = layer;
  const twist = element("button", "twist", isOpen ? "▾" : "▸");
  twist.id = `twist-${at}`;
  twist.ariaLabel = `The layers inside ${name || kind}`;
  twist.ariaExpanded = String(isOpen);
  twist.style.marginLeft = `${10 * depth}px`;
  if (isOpen === undefined) twist.style.visibility = "hidden";
  twist.addEventListener("click", (event) => {
    event.stopPropagation();
    toggled.set(name, !isOpen);
    draw();
  });
  const own = name.split(".").at(-1);
  const label = element("button", "", own ? `${own} ` : "", element("span", own && "dim", kind));
  label.title = `${name} ${kind}`.trim();
  const count = parameters === null ? "unknown" : parameters ? parameters.toLocaleString("en") : "";
  const mark = status === "trainable" ? "" : status.replace(/^\d.*/, "partly frozen");
  const cells = [
    element("td", "", twist, label),
    element("td", "shape", output),
    element("td", "", count, element("span", "mark dim", mark)),
    element("td", "", activations ? spellBytes(activations) : ""),
    element("td", gradient?.isTroubled ? "troubled" : "", gradient?.text ?? ""),
  ];
  cells[2]?.setAttribute("title", status);
  const row = element("tr", "layer", ...cells.slice(0, hasGradients ? 5 : 4));
  row.addEventListener("click", () => send({ model: chosen, layer: at }));
  return row;
}

function choice(id: string, options: string[], chosen: number, pick: (at: number) => void) {
  return Object.assign(
    select(options, chosen, (at) => (pick(at), draw())),
    { id },
  );
}

function number(name: string, value: number | null, set: (value: number) => void) {
  const input = Object.assign(element("input"), { id: `size-${name}`, type: "number", min: "1" });
  [input.max, input.value] = ["1000000000", String(value ?? "")];
  input.addEventListener("change", () => {
    if (!input.value || !input.reportValidity()) return;
    set(input.valueAsNumber);
    // Not at once: removing an input that is losing the focus throws.
    if (name === "Batch") setTimeout(draw);
  });
  return element("label", "", name, input);
}
