// Labelled inputs.

import { element, select } from "../page";

export const clamp = (value: number, last: number) => Math.max(0, Math.min(value, last));

export function choice(
  name: string,
  options: string[],
  chosen: number,
  changed: (chosen: number) => void,
): HTMLElement {
  const made = Object.assign(select(options, chosen, changed), { ariaLabel: name });
  return element("label", "", name, made);
}

/** A position along an axis, to type or to slide. */
export class Picker {
  readonly root: HTMLElement;
  private readonly inputs: HTMLInputElement[];

  constructor(name: string, size: number, slider: boolean, changed: (position: number) => void) {
    this.inputs = (slider ? ["number", "range"] : ["number"]).map((type) => {
      const input = Object.assign(element("input"), { type, min: "0", max: `${size - 1}` });
      input.ariaLabel = type === "range" ? `${name} slider` : name;
      input.addEventListener("input", () => {
        if (Number.isNaN(input.valueAsNumber)) return;
        const position = clamp(Math.trunc(input.valueAsNumber), size - 1);
        this.show(position);
        changed(position);
      });
      return input;
    });
    const total = element("span", "dim", `of ${size.toLocaleString("en")}`);
    this.root = element("label", "", name, ...this.inputs, total);
  }

  show(position: number): void {
    for (const input of this.inputs) {
      if (input.valueAsNumber !== position) input.value = `${position}`;
    }
  }
}
