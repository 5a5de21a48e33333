// The tensor viewer's page: what is chosen, and which part shows it.

import { button, element } from "../page";
import { choice, clamp, Picker } from "./controls";
import { Grid, type Pair } from "./grid";
import { drawHistogram } from "./histogram";
import type { Cell, Pictures, Problem, State, Summary } from "./messages";
import { drawPictures } from "./pictures";
import { Program } from "./program";

const TABS = ["Values", "Histogram", "Image"] as const;
const NOTICES: Record<State, string> = {
  paused: "Reading…",
  hidden: "Reading…",
  running: "The program is running. These values are from an earlier stop.",
  ended: "The program has ended. These values are from an earlier stop.",
};

/** These outlive a stop, as far as the next shape allows. */
const chosen = {
  tab: "Values" as (typeof TABS)[number],
  component: 0,
  index: [] as number[],
  /** Of the rows and the columns, where the tensor has so many. */
  axes: [] as number[],
  layout: "",
};
let expression = "";
let summary: Summary | undefined;
let pickers: Picker[] = [];

const title = element("header");
const notice = Object.assign(element("p", "notice"), { role: "status" });
const figures = element("div", "line figures");
const controls = element("div", "line controls");
const stage = Object.assign(element("div", "stage"), { role: "tabpanel" });
const readout = element("p", "readout");
const grid = new Grid(fetchCells, cursorMoved);
const tabs = TABS.map((name) =>
  Object.assign(
    button(name, () => openTab(name)),
    { role: "tab" },
  ),
);
const tabList = Object.assign(element("div", "tabs", ...tabs), { role: "tablist" });
const toolbar = element("div", "toolbar", tabList, button("Refresh", load));
const content = element("main", "", figures, toolbar, controls, stage);
content.hidden = true;
document.body.append(title, notice, content);

const program = new Program((state, name) => {
  expression = name;
  if (!title.hasChildNodes()) drawTitle({});
  content.classList.add("stale");
  notice.textContent = summary ? NOTICES[state] : NOTICES[state].split(" These")[0]!;
  if (state === "paused") load();
});

function load(): void {
  program.forget();
  program.ask({ what: "summary", component: chosen.component }, (answer) => {
    drawTitle(answer);
    summary = "problem" in answer ? undefined : answer;
    notice.textContent = "problem" in answer ? answer.problem : "";
    content.hidden = !summary;
    content.classList.remove("stale");
    if (!summary) {
      // One component of a nested tensor may be empty and the next not.
      if (answer.components) notice.append(" ", componentPicker(answer.components));
      return;
    }
    fitChoices(summary);
    drawFigures(summary);
    openTab(chosen.tab);
  });
}

function componentPicker(components: number): HTMLElement {
  const picker = new Picker("component", components, false, (component) => {
    chosen.component = component;
    load();
  });
  picker.show(chosen.component);
  return picker.root;
}

function fitChoices({ shape, layouts, components }: Summary): void {
  if (chosen.index.length !== shape.length) chosen.axes = [...shape.keys()].slice(-2);
  chosen.index = shape.map((size, axis) => clamp(chosen.index[axis] ?? 0, size - 1));
  chosen.component = clamp(chosen.component, components - 1);
  if (!layouts.includes(chosen.layout)) chosen.layout = layouts[0] ?? "";
}

function drawTitle({ text = "", place = "" }: { text?: string; place?: string }): void {
  title.replaceChildren(
    element("h1", "", expression),
    element("code", "", text),
    element("span", "dim", place),
  );
}

function drawFigures({ figures: named, nan, inf, note }: Summary): void {
  const count = (kind: string, name: string, total: number) =>
    element("span", total ? `badge ${kind}` : "dim", `${total.toLocaleString("en")} ${name}`);
  keepingFocus(figures, [
    ...named.map(([name, text]) => element("span", "", element("span", "dim", `${name} `), text)),
    count("nan", "NaN", nan),
    count("inf", "Inf", inf),
    ...(nan + inf ? [button("Go to first", findNonFinite)] : []),
    element("span", "dim", note),
  ]);
}

function findNonFinite(): void {
  program.ask({ what: "nonFinite", component: chosen.component }, (answer) => {
    notice.textContent = "problem" in answer ? answer.problem : "";
    if ("problem" in answer) return;
    chosen.index = answer.index;
    openTab("Values");
    grid.moveTo(sides(chosen.index, 0));
    grid.root.focus();
  });
}

function openTab(tab: typeof chosen.tab): void {
  if (!summary || content.classList.contains("stale")) return;
  chosen.tab = tab;
  tabs.forEach((it, at) => (it.ariaSelected = `${TABS[at] === tab}`));
  if (tab !== "Values") stage.replaceChildren();
  else if (!grid.root.isConnected) stage.replaceChildren(grid.root, readout);
  drawControls(summary);
  drawStage(summary);
}

function drawControls(shown: Summary): void {
  const { shape, layouts, components } = shown;
  const made = components ? [componentPicker(components)] : [];
  if (chosen.tab === "Values" && shape.length > 1) {
    const axes = shape.map((_, axis) => `axis ${axis}`);
    made.push(
      choice("Rows", axes, chosen.axes[0]!, (axis) => pickAxis(0, axis)),
      choice("Columns", axes, chosen.axes[1]!, (axis) => pickAxis(1, axis)),
    );
  }
  if (chosen.tab === "Image" && layouts.length) {
    made.push(
      choice("Layout", layouts, layouts.indexOf(chosen.layout), (at) => {
        chosen.layout = layouts[at]!;
        openTab("Image");
      }),
    );
  }
  const pickable = {
    Values: shape.length,
    Histogram: 0,
    Image: shape.length - chosen.layout.length,
  };
  pickers = shape.slice(0, pickable[chosen.tab]).map((size, axis) => {
    const inGrid = chosen.tab === "Values" && chosen.axes.includes(axis);
    const picker = new Picker(`axis ${axis}`, size, !inGrid && size > 1, (position) => {
      chosen.index[axis] = position;
      if (inGrid) grid.moveTo(sides(chosen.index, 0));
      else drawStage(shown);
    });
    picker.show(chosen.index[axis]!);
    return picker;
  });
  keepingFocus(controls, [...made, ...pickers.map((picker) => picker.root)]);
}

/** Choosing the other side's axis swaps the two. */
function pickAxis(side: 0 | 1, axis: number): void {
  if (chosen.axes[1 - side] === axis) chosen.axes.reverse();
  else chosen.axes[side] = axis;
  openTab("Values");
}

function drawStage({ shape, range }: Summary): void {
  const { tab, component, layout, index } = chosen;
  const put =
    <Answer extends object>(draw: (answer: Answer) => HTMLElement) =>
    (answer: Answer | Problem) => {
      if (chosen.tab !== tab) return;
      stage.replaceChildren("problem" in answer ? element("p", "", answer.problem) : draw(answer));
    };
  const paint = put((pictures: Pictures) => drawPictures(pictures, layout === "HW"));
  if (tab === "Values") grid.show(sides(shape, 1), sides(index, 0), range);
  else if (tab === "Histogram") program.ask({ what: "histogram", component }, put(drawHistogram));
  else if (layout) program.ask({ what: "pictures", component, index, layout }, paint);
  else stage.replaceChildren(element("p", "", "An image needs at least two axes."));
}

/** The entries for the rows' and the columns' axes. */
function sides(byAxis: number[], absent: number): Pair {
  const [rows = absent, columns = absent] = chosen.axes.map((axis) => byAxis[axis]);
  return [rows, columns];
}

function placed(cell: Pair): number[] {
  return chosen.index.map((position, axis) => cell[chosen.axes.indexOf(axis)] ?? position);
}

function fetchCells(first: Pair, counts: Pair, receive: (rows: Cell[][]) => void): void {
  if (content.classList.contains("stale")) return;
  const spans = chosen.axes.map((axis, side): [number, number] => [axis, counts[side]!]);
  const { component } = chosen;
  program.ask({ what: "cells", component, index: placed(first), spans }, (answer) => {
    if ("problem" in answer) readout.textContent = answer.problem;
    else receive(answer.rows);
  });
}

function cursorMoved(cursor: Pair, cell: Cell | undefined): void {
  chosen.index = placed(cursor);
  for (const axis of chosen.axes) pickers[axis]?.show(chosen.index[axis]!);
  readout.textContent = cell ? `[${chosen.index.join(", ")}] = ${cell.exact}` : "";
}

/** Replaces a line's children, and gives the focus to the control that takes the old one's place. */
function keepingFocus(line: HTMLElement, children: HTMLElement[]): void {
  const focusable = () => [...line.querySelectorAll<HTMLElement>("input, select, button")];
  const focused = focusable().findIndex((it) => it === document.activeElement);
  line.replaceChildren(...children);
  if (document.hasFocus()) focusable()[focused]?.focus();
}
