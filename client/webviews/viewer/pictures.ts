// A picture, or a batch of them side by side.

import { element } from "../page";
import type { Pictures } from "./messages";

// By a pixel's fourth byte, with the colours of style.css.
const MARKS: Record<number, { name: string; colour: number[] }> = {
  1: { name: "NaN", colour: [214, 0, 143, 255] },
  2: { name: "Inf", colour: [255, 212, 0, 255] },
};

// Of red, green and blue: from black through blue to white, clear of the marks' colours.
const HEAT_POWERS = [1.8, 0.85, 0.45];

export function drawPictures(pictures: Pictures, asHeat: boolean): HTMLElement {
  const { first, count, height, width, pixels, note } = pictures;
  const bytes = Uint8ClampedArray.from(atob(pixels), (character) => character.charCodeAt(0));
  for (let at = 0; asHeat && at < bytes.length; at += 4) {
    const shade = bytes[at]! / 255;
    HEAT_POWERS.forEach((power, channel) => (bytes[at + channel] = 255 * shade ** power));
  }
  const size = 4 * height * width;
  const figures = Array.from({ length: count }, (_, number) => {
    const name = first === null ? "" : `${first + number}`;
    const canvas = Object.assign(element("canvas"), { width, height, role: "img" });
    canvas.ariaLabel = `Picture ${name}`.trim();
    const data = new ImageData(bytes.slice(number * size, (number + 1) * size), width, height);
    // A picture may hold these colours by itself, so its caption says which are marks.
    const badges = paintMarks(data.data).map((it) =>
      element("span", `badge ${it.toLowerCase()}`, it),
    );
    canvas.getContext("2d")?.putImageData(data, 0, 0);
    return element("figure", "", canvas, element("figcaption", "line dim", name, ...badges));
  });
  const sheet = element("div", count > 1 ? "sheet batch" : "sheet", ...figures);
  sheet.tabIndex = 0;
  return element("div", "pictures", sheet, element("p", "readout", note));
}

/** Gives the names of the marks that it painted. */
function paintMarks(bytes: Uint8ClampedArray): string[] {
  const painted = new Set<string>();
  for (let at = 0; at < bytes.length; at += 4) {
    const mark = MARKS[bytes[at + 3] ?? 0];
    if (!mark) continue;
    bytes.set(mark.colour, at);
    painted.add(mark.name);
  }
  return [...painted];
}
