// The Tensor Memory view. It asks only while it is visible, since the answer takes a search.

import { RequestType } from "vscode-languageclient/node";
import type { FromPage, ToPage, View } from "../../webviews/memory/messages";
import { follow } from "../run/explanation";
import { Pane } from "../webview";
import type { Debugging } from "./feature";

const MemoryView = new RequestType<object, View | null, void>("tensorwise/debug/memoryView");

export function registerMemoryView({ context, relay }: Debugging): void {
  const pane = new Pane<ToPage, FromPage>(context, "tensorwise.memory", "memory", receive);
  let shown: View | null = null;
  let latest = 0;

  async function receive(message: FromPage): Promise<void> {
    if (message === "ready") return refresh();
    await follow(shown?.leaks[message.leak]?.places[message.place]?.location, message.fix);
  }

  async function refresh(): Promise<void> {
    const turn = ++latest;
    const client = relay.paused;
    if (!pane.visible) return;
    if (!client) return pane.tell({ notice: "Pause the program to see its memory." });
    pane.tell({ notice: "Measuring…" });
    const view = await client.sendRequest(MemoryView, {}).catch(() => null);
    if (turn !== latest) return;
    shown = view;
    pane.tell(view ? { view } : { notice: "The program did not answer. The log says why." });
  }

  relay.onDidSelectFrame(refresh);
}
