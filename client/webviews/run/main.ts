// Draws the Last Run view.

import { connect, element, links, words } from "../page";
import type { Finding, FromPage, Run, Series } from "./messages";
import { plot } from "./plot";

const send = connect<Run, FromPage>(({ program, ended, summary, findings, series }) => {
  const when = new Date(1000 * ended);
  const isToday = when.toDateString() === new Date().toDateString();
  const time = when.toLocaleString([], {
    dateStyle: isToday ? undefined : "medium",
    timeStyle: "short",
  });
  const name = element("b", "", program);
  const heading = element("header", "", name, words(summary), element("span", "dim", time));
  const list = findings.length ? [element("ul", "", ...findings.map(drawFinding))] : [];
  document.body.replaceChildren(heading, element("main", "", ...list, drawPlots(series)));
});
send("ready");

function drawFinding({ severity, message, place, location, fixable }: Finding, finding: number) {
  const buttons = location
    ? links(place, fixable, (fix) => send({ finding, fix }))
    : [element("span", "dim", `${place}, edited since`)];
  const sentence = message.replace(/^[a-z]+ /, (word) => word[0]?.toUpperCase() + word.slice(1));
  const lines = sentence.split("\n").map((line, at) => element("p", at ? "dim" : "", words(line)));
  return element("li", location ? severity : "edited", ...lines, ...buttons);
}

function drawPlots(series: Series[]): HTMLElement {
  if (!series.length) {
    return element("p", "dim", "Nothing to plot: no step of training was seen.");
  }
  const steps = series.flatMap(({ points }) => points.map(([step]) => step));
  const span = [Math.min(...steps), Math.max(...steps)] as const;
  const plots = series.map((one) =>
    plot(one, span, (step) => plots.forEach((it) => it.read(step))),
  );
  return element("div", "plots", ...plots.map(({ figure }) => figure));
}
