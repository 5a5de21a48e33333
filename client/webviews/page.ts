// What every page needs: a line to the extension, and elements whose content stays text.

declare function acquireVsCodeApi(): { postMessage(message: unknown): void };

/** Call it once. Gives the function that sends a message. */
export function connect<Incoming, Outgoing>(receive: (message: Incoming) => void) {
  const extension = acquireVsCodeApi();
  window.addEventListener("message", ({ data }: MessageEvent<Incoming>) => receive(data));
  return (message: Outgoing) => extension.postMessage(message);
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = "",
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function button(text: string, pressed: () => void, className = ""): HTMLButtonElement {
  const made = element("button", className, text);
  made.addEventListener("click", pressed);
  return made;
}

export function select(options: string[], chosen: number, changed: (chosen: number) => void) {
  const made = element("select", "", ...options.map((text) => element("option", "", text)));
  made.selectedIndex = chosen;
  made.addEventListener("change", () => changed(made.selectedIndex));
  return made;
}

/** To a finding's place, and to its fixes if it has any. */
export function links(place: string, fixable: boolean, go: (fix: boolean) => void): HTMLElement[] {
  const link = (label: string, fix: boolean) => button(label, () => go(fix), "link");
  return [link(place, false), ...(fixable ? [link("Quick Fix…", true)] : [])];
}

/** Messages put code between backticks. */
export function words(text: string): HTMLElement {
  const parts = text.split("`").map((part, at) => (at % 2 ? element("code", "", part) : part));
  return element("span", "", ...parts);
}
