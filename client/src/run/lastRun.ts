// The Last Run view, its item in the status bar, and what the user is told when a run ends.

import * as vscode from "vscode";
import { NotificationType } from "vscode-languageclient/node";
import type { FromPage, Run } from "../../webviews/run/messages";
import { notify } from "../actions";
import type { Server } from "../server";
import { Pane } from "../webview";
import { type Explanations, follow } from "./explanation";
import type { Launcher } from "./launcher";

/** Comes again when an edit moves a finding. `fresh`: the run has only just ended. */
const Last = new NotificationType<{ run: Run | null; fresh: boolean }>("tensorwise/run/last");

const VIEW = "tensorwise.lastRun";
const SHOW: vscode.Command = { title: "Show Last Run", command: "tensorwise.showLastRun" };

export class LastRun {
  private readonly pane: Pane<Run, FromPage>;
  private run: Run | null = null;
  private readonly item = vscode.window.createStatusBarItem(
    "lastRun",
    vscode.StatusBarAlignment.Left,
  );

  constructor(
    context: vscode.ExtensionContext,
    server: Server,
    private readonly launcher: Launcher,
    private readonly explanations: Explanations,
  ) {
    const { registerCommand, executeCommand } = vscode.commands;
    this.pane = new Pane(context, VIEW, "run", async (message) => {
      if (message === "ready") this.set(this.run);
      else await follow(this.run?.findings[message.finding]?.location, message.fix);
    });
    this.item.name = "Last Run";
    this.item.command = SHOW.command;
    context.subscriptions.push(
      this.item,
      registerCommand(SHOW.command, () => executeCommand(`${VIEW}.focus`)),
      server.onWillConnect((client) => {
        this.set(null);
        client.onNotification(Last, ({ run, fresh }) => {
          this.set(run);
          if (run && fresh) void this.announce(run);
        });
      }),
    );
  }

  private set(run: Run | null): void {
    this.run = run;
    void vscode.commands.executeCommand("setContext", "tensorwise.hasRun", run !== null);
    if (!run) return this.item.hide();
    this.pane.tell(run);
    this.item.text = `$(graph-line) Last run: ${run.verdict}`;
    this.item.tooltip = `${run.program}: ${run.summary}`;
    this.item.show();
  }

  /** A healthy run, or one with only advice, changes nothing but the status bar. */
  private async announce(run: Run): Promise<void> {
    const crash = run.findings.find((it) => it.isCrash)?.location;
    // Who typed the command has the explanation in the terminal, and may be typing there again.
    if (crash && (await this.explanations.show(crash, { focus: this.launcher.isRunning }))) return;
    const [first, ...others] = run.findings.filter(({ severity }) => severity !== "info");
    if (!first || this.pane.visible) return;
    const more = others.length ? ` (and ${others.length} more)` : "";
    const headline = first.message.split("\n")[0]?.replaceAll("`", "");
    await notify(vscode.window.showWarningMessage, `${run.program}: ${headline}${more}`, [SHOW]);
  }
}
