// Memory at a stop: the status bar here, the view and the summary beside it.

import * as vscode from "vscode";
import { RequestType } from "vscode-languageclient/node";
import type { Debugging } from "./feature";
import { registerMemorySummary } from "./memorySummary";
import { registerMemoryView } from "./memoryView";

const Memory = new RequestType<object, { text: string; tooltip: string } | null, void>(
  "tensorwise/debug/memory",
);

export function registerMemory(debugging: Debugging): void {
  const { context, relay } = debugging;
  const item = vscode.window.createStatusBarItem("cudaMemory", vscode.StatusBarAlignment.Left);
  item.name = "GPU Memory";
  context.subscriptions.push(item);
  let latest = 0;

  relay.onDidSelectFrame(async (client) => {
    const turn = ++latest;
    item.hide();
    const status = await client?.sendRequest(Memory, {}).catch(() => null);
    if (turn !== latest || !status) return;
    item.text = `$(chip) ${status.text}`;
    item.tooltip = new vscode.MarkdownString(status.tooltip);
    item.show();
  });
  registerMemoryView(debugging);
  registerMemorySummary(debugging);
}
