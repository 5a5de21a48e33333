// Draws the Tensor Memory view.

import { connect, element, links } from "../page";
import type { Device, FromPage, Holder, Leak, Part, Stop, ToPage, View } from "./messages";

// A step takes less than this, so the view dims while stepping and does not jump.
const CLEAR_MS = 600;

const opened = new Set<string>();
let clearing: number | undefined;
let scrolled = 0;

const send = connect<ToPage, FromPage>((message) => {
  if ("view" in message) show(message.view);
  else notice(message.notice);
});
send("ready");

function show({ leaks, devices, notes }: View): void {
  if (document.querySelector(".device")) scrolled = window.scrollY;
  replace(...leaks.map(drawLeak), ...devices.map(drawDevice), ...notes.map(note));
  window.scrollTo(0, scrolled);
}

function notice(text: string): void {
  if (!document.querySelector(".device")) return replace(note(text));
  scrolled = window.scrollY;
  document.body.inert = true;
  window.clearTimeout(clearing);
  clearing = window.setTimeout(() => replace(note(text)), CLEAR_MS);
}

function replace(...content: Node[]): void {
  window.clearTimeout(clearing);
  document.body.inert = false;
  document.body.replaceChildren(...content);
}

function note(text: string): HTMLElement {
  return element("p", "note", text);
}

function titled(target: HTMLElement, title: string): HTMLElement {
  target.title = title;
  return target;
}

function drawLeak({ path, text, places }: Leak, leak: number): HTMLElement {
  const buttons = places.flatMap(({ label, fixable }, place) =>
    links(label, fixable, (fix) => send({ leak, place, fix })),
  );
  const words = element("p", "", element("span", "path", path), ` ${text}`);
  return element("section", "leak", words, ...buttons);
}

function drawDevice(device: Device): HTMLElement {
  const figures = device.figures.map(({ label, hint, size, change }) =>
    element(
      "div",
      "figure",
      titled(element("span", "", label), hint),
      element("span", "size", size),
      titled(element("span", "size dim", change), device.since),
    ),
  );
  const legend = device.kinds.map(({ kind, label, size, hint }) =>
    titled(element("div", "row kind", swatch(kind), fill(label), amount(size)), hint),
  );
  return element(
    "section",
    "device",
    element("h2", "", device.name, " ", element("span", "dim", device.capacity)),
    ...figures,
    ...(device.chart.length > 1 ? [drawChart(device.chart)] : []),
    element("div", "stack", ...device.kinds.map(bar)),
    ...legend,
    ...(device.holders.length ? [element("h3", "", "Held by")] : []),
    ...device.holders.map((holder) => drawHolder(holder, device.name)),
    ...(device.more ? [note(device.more)] : []),
  );
}

function drawChart(stops: Stop[]): HTMLElement {
  const highest = Math.max(1, ...stops.map((stop) => stop.reserved ?? stop.allocated));
  const level = (name: string, bytes: number) => {
    const part = element("div", name);
    part.style.height = `${(100 * bytes) / highest}%`;
    return part;
  };
  const columns = stops.map(({ allocated, reserved, label }) =>
    titled(
      element("div", "stop", level("reserved", reserved ?? 0), level("allocated", allocated)),
      label,
    ),
  );
  const chart = element("div", "chart", ...columns);
  chart.role = "img";
  chart.ariaLabel = stops.map(({ label }) => label).join(", ");
  return element("div", "", chart, element("p", "caption dim", `over ${stops.length} stops`));
}

function drawHolder(holder: Holder, device: string): HTMLElement {
  const { path, scope, kind, label, size } = holder;
  const name = fill(element("span", "path", path), " ", element("span", "dim", label));
  const summary = element("summary", "row", swatch(kind), name, amount(size));
  const members = holder.members.map((member) =>
    element(
      "div",
      "row member",
      fill(element("span", "path", member.path), " ", element("span", "dim", member.tensor)),
      amount(member.size),
    ),
  );
  const details = element(
    "details",
    "holder",
    titled(summary, `${path} in ${scope}: ${size} of ${label}`),
    element("div", "member dim", `in ${scope}`),
    ...members,
    ...(holder.more ? [element("div", "member dim", holder.more)] : []),
  );
  const key = JSON.stringify([device, scope, path, kind]);
  details.open = opened.has(key);
  details.addEventListener("toggle", () => (details.open ? opened.add(key) : opened.delete(key)));
  return details;
}

function bar({ kind, label, size, share }: Part): HTMLElement {
  const part = element("div", kind);
  part.style.flexGrow = String(1000 * share);
  return titled(part, `${label}: ${size}`);
}

function swatch(kind: string): HTMLElement {
  return element("span", `swatch ${kind}`);
}

function fill(...content: (Node | string)[]): HTMLElement {
  return element("span", "fill", ...content);
}

function amount(size: string): HTMLElement {
  return element("span", "size", size);
}
