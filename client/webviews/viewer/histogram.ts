// The histogram, as bars that the mouse or the arrow keys read out.

import { element } from "../page";
import { clamp } from "./controls";
import type { Histogram } from "./messages";

export function drawHistogram({ counts, labels, sampled }: Histogram): HTMLElement {
  const tallest = Math.max(...counts, 1);
  const readout = Object.assign(element("p", "readout"), { role: "status" });
  let current = 0;

  function read(bin: number): void {
    current = clamp(bin, counts.length - 1);
    bars.forEach((bar, at) => bar.classList.toggle("current", at === current));
    const count = counts[current]?.toLocaleString("en");
    readout.textContent = `${labels[current]}: ${count}${sampled ? " (sampled)" : ""}`;
  }

  const bars = counts.map((count, bin) => {
    const fill = element("div");
    // One outlier must not vanish beside a million ordinary values.
    fill.style.height = count ? `max(2px, ${(100 * count) / tallest}%)` : "0";
    const bar = element("div", "bar", fill);
    bar.addEventListener("mouseenter", () => read(bin));
    return bar;
  });
  const chart = element("div", "bars", ...bars);
  Object.assign(chart, { tabIndex: 0, role: "group", ariaLabel: "Histogram of finite values" });
  chart.addEventListener("keydown", ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[key];
    if (step) read(current + step);
  });
  read(counts.indexOf(tallest));

  const ends = [labels[0]?.split(" ")[0], labels.at(-1)?.split(" ").at(-1)];
  const axis = element("div", "axis dim", ...ends.map((end) => element("span", "", end ?? "")));
  const top = element("div", "dim", tallest.toLocaleString("en"));
  return element("div", "histogram", top, chart, axis, readout);
}
