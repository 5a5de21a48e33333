// Loads a page of client/webviews, under a policy that allows nothing but its own two files.

import { randomBytes } from "node:crypto";
import * as vscode from "vscode";

/** A page in a side bar or the panel. A hidden one is thrown away, and is "ready" when shown. */
export class Pane<ToPage, FromPage> {
  private view?: vscode.WebviewView;

  constructor(
    { extensionUri, subscriptions }: vscode.ExtensionContext,
    id: string,
    page: string,
    receive: (message: FromPage) => unknown,
  ) {
    const resolveWebviewView = (view: vscode.WebviewView) => {
      this.view = view;
      view.onDidDispose(() => {
        if (this.view === view) this.view = undefined;
      });
      view.webview.onDidReceiveMessage(receive);
      loadPage(view.webview, extensionUri, page);
    };
    subscriptions.push(vscode.window.registerWebviewViewProvider(id, { resolveWebviewView }));
  }

  get visible(): boolean {
    return this.view?.visible ?? false;
  }

  tell(message: ToPage): void {
    void this.view?.webview.postMessage(message);
  }
}

/** The page builds its own content from messages, so no text of the program is ever HTML. */
export function loadPage(webview: vscode.Webview, extension: vscode.Uri, page: string): void {
  const folder = vscode.Uri.joinPath(extension, "webviews", page);
  const address = (file: string) =>
    webview.asWebviewUri(vscode.Uri.joinPath(folder, file)).toString();
  const nonce = randomBytes(16).toString("hex");
  const policy = `default-src 'none'; style-src ${webview.cspSource}; script-src 'nonce-${nonce}'`;
  webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [folder] };
  webview.html = `<!DOCTYPE html>
<html lang="en">
  <head>
    <meta charset="utf-8" />
    <meta http-equiv="Content-Security-Policy" content="${policy}" />
    <link rel="stylesheet" href="${address("style.css")}" />
  </head>
  <body>
    <script nonce="${nonce}" src="${address("main.js")}"></script>
  </body>
</html>`;
}
