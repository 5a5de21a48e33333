// Brings a crash's explanation into view. Its fixes are the server's code lenses above the line.

import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { type Location, NotificationType } from "vscode-languageclient/node";
import type { Server } from "../server";

/** The crashes that are shown have changed. `fresh` is one at which the debugger has stopped. */
const Crashes = new NotificationType<{ reproducible: boolean; fresh: Location | null }>(
  "tensorwise/debug/crashes",
);

const TYPING_MS = 3000;
// The editor draws a diagnostic a moment after it has it.
const SETTLE_MS = 300;
const LONG_LINE = /^(?=.{111})(.{60,110}) /m;

export class Explanations {
  private lastEdit = 0;

  constructor(context: vscode.ExtensionContext, server: Server) {
    const offerReproduction = (on: boolean) =>
      void vscode.commands.executeCommand("setContext", "tensorwise.crashed", on);
    context.subscriptions.push(
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        if (document.isDirty) this.lastEdit = Date.now();
      }),
      server.onWillConnect((client) => {
        offerReproduction(false);
        client.onNotification(Crashes, ({ reproducible, fresh }) => {
          offerReproduction(reproducible);
          if (fresh) void this.show(fresh, { focus: true });
        });
      }),
    );
  }

  /** False if the user is typing, whose next keys must not land on another line. */
  async show(location: Location, { focus }: { focus: boolean }): Promise<boolean> {
    await sleep(SETTLE_MS);
    if (Date.now() - this.lastEdit < TYPING_MS) return false;
    await (focus ? explainAt(location) : goTo(location, true));
    return true;
  }
}

/** Opens the diagnostic that starts here, below its line. */
async function explainAt(location: Location): Promise<void> {
  const editor = await goTo(location, false);
  const { start } = editor.selection;
  const found = vscode.languages.getDiagnostics(editor.document.uri);
  if (!found.some(({ range }) => range.start.isEqual(start))) return;
  // The debugger's traceback would push it off the screen, and the Call Stack shows as much.
  await vscode.commands.executeCommand("editor.debug.action.closeExceptionWidget");
  // One that is open would move on to the next.
  await vscode.commands.executeCommand("closeMarkersNavigation");
  await vscode.commands.executeCommand("editor.action.marker.next");
  // The editor would leave it open, in grey, after the fix. Closing it takes the focus, so that is
  // done at the edit itself: by the time the error has gone, the user may be in the terminal.
  const watching = vscode.workspace.onDidChangeTextDocument(({ document }) => {
    if (!document.isDirty || document.uri.scheme !== editor.document.uri.scheme) return;
    watching.dispose();
    const isInFront = vscode.window.activeTextEditor === editor;
    if (isInFront) void vscode.commands.executeCommand("closeMarkersNavigation");
  });
}

/** Goes to a finding, and with `fix` opens the menu of its fixes. */
export async function follow(location: Location | null | undefined, fix: boolean): Promise<void> {
  if (!location) return;
  const { document, selection } = await goTo(location, false);
  if (!fix) return;
  const { executeCommand } = vscode.commands;
  // Just after the caret has moved, the editor gives up on a menu that takes 750 ms. So the server
  // tries the fixes first, and is then asked for nothing else.
  await executeCommand("vscode.executeCodeActionProvider", document.uri, selection, "quickfix");
  if (vscode.window.activeTextEditor?.document !== document) return;
  await executeCommand("editor.action.codeAction", { kind: "quickfix", apply: "never" });
}

/** Without a column, in the one that shows the file already. */
export function goTo({ uri, range }: Location, preserveFocus: boolean, column?: vscode.ViewColumn) {
  const { start } = range;
  const selection = new vscode.Range(start.line, start.character, start.line, start.character);
  const target = vscode.Uri.parse(uri);
  const shown = vscode.window.visibleTextEditors.find(
    ({ document }) => document.uri.toString() === target.toString(),
  );
  const options = { selection, preserveFocus, viewColumn: column ?? shown?.viewColumn };
  return vscode.window.showTextDocument(target, options);
}

/** The editor does not wrap the explanation that it opens. Only a crash's has several lines. */
export function wrapCrash(diagnostic: vscode.Diagnostic): vscode.Diagnostic {
  while (diagnostic.message.includes("\n") && LONG_LINE.test(diagnostic.message)) {
    diagnostic.message = diagnostic.message.replace(LONG_LINE, "$1\n  ");
  }
  return diagnostic;
}
