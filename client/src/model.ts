// The Model view. server/tensorwise/lsp/model_view.py has the other side.

import * as vscode from "vscode";
import { NotificationType0, RequestType } from "vscode-languageclient/node";
import type { FromPage, Models, ToPage } from "../webviews/model/messages";
import { goTo } from "./run/explanation";
import type { Server } from "./server";
import { loadPage } from "./webview";

interface Asked {
  uri: string;
  line: number;
  /** Of each name, the last counts. */
  sizes: [string, number][];
}

const Ask = new RequestType<Asked, Models, void>("tensorwise/model/models");
/** Comes once for each answer: after an edit, a run or a stop. */
const Outdated = new NotificationType0("tensorwise/model/outdated");

const GPU = "gpuGibibytes";
const TYPING_PAUSE_MS = 600;

export class ModelView {
  private panel?: vscode.WebviewPanel;
  private asked?: Asked;
  private shown?: Models;
  private isFresh = false;
  private column?: vscode.ViewColumn;
  private timer?: NodeJS.Timeout;
  private asking?: vscode.CancellationTokenSource;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly server: Server,
  ) {
    context.subscriptions.push(
      vscode.commands.registerCommand("tensorwise.showModel", (uri?: unknown, line?: number) =>
        this.show(typeof uri === "string" ? uri : undefined, line),
      ),
      server.onWillConnect((client) =>
        client.onNotification(Outdated, () => {
          clearTimeout(this.timer);
          this.timer = setTimeout(() => void this.update(), TYPING_PAUSE_MS);
        }),
      ),
    );
  }

  private show(uri?: string, line?: number): void {
    const editor = vscode.window.activeTextEditor;
    uri ??= editor?.document.uri.toString();
    if (!uri) return void vscode.window.showWarningMessage("Open the file of a model first.");
    const sizes = uri === this.asked?.uri ? this.asked.sizes : [];
    this.asked = { uri, line: line ?? editor?.selection.active.line ?? 0, sizes };
    [this.isFresh, this.column] = [true, editor?.viewColumn];
    if (this.panel) {
      this.panel.reveal(undefined, true);
      return void this.update();
    }
    const beside = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    const panel = (this.panel = vscode.window.createWebviewPanel(
      "tensorwise.model",
      "Model",
      beside,
    ));
    panel.onDidDispose(() => (this.panel = undefined));
    panel.webview.onDidReceiveMessage((message: FromPage) => this.receive(message));
    loadPage(panel.webview, this.context.extensionUri, "model");
  }

  /** A hidden page is unloaded, and says that it is ready when it is shown again. */
  private async receive(message: FromPage): Promise<unknown> {
    if (message === "ready") return this.update();
    if ("gpu" in message) return this.context.globalState.update(GPU, message.gpu);
    if ("sizes" in message) {
      this.asked?.sizes.push(...Object.entries(message.sizes));
      return this.update();
    }
    const location = this.shown?.models[message.model]?.layers[message.layer]?.location;
    return location && goTo(location, false, this.column ?? vscode.ViewColumn.One);
  }

  private async update(): Promise<void> {
    if (!this.panel?.visible || !this.asked) return;
    this.asking?.cancel();
    const { token } = (this.asking = new vscode.CancellationTokenSource());
    const { client } = this.server;
    const found = await client?.sendRequest(Ask, this.asked, token).catch(() => undefined);
    if (token.isCancellationRequested) return;
    const problem = client ? "Tensorwise failed to read the model." : "Tensorwise is not running.";
    this.shown = found;
    const page = { gpu: this.context.globalState.get(GPU, 16), fresh: this.isFresh };
    this.isFresh = false;
    const message: ToPage = { ...(found ?? { models: [], chosen: 0, problem }), ...page };
    await this.panel?.webview.postMessage(message);
  }
}
