// The life of the bundled language server: starting, restarting, and recovery from a crash.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";
import { MANAGE_TRUST, notify, OPEN_SETTING, RESTART, SHOW_LOG } from "./actions";
import { Connection } from "./connection";
import { Crashes, TOO_OFTEN } from "./crashes";
import { type Choice, chooseInterpreter } from "./interpreter";
import type { Status } from "./status";

export class Server {
  private current: Connection | undefined;
  private closing: Promise<unknown> = Promise.resolve();
  /** Counts the stops. A start that a later one overtakes gives way, so only one server runs. */
  private generation = 0;
  /** Of the latest start. */
  private choice?: ReturnType<typeof chooseInterpreter>;
  private readonly crashes = new Crashes();
  private readonly connecting = new vscode.EventEmitter<LanguageClient>();

  /** Gives the client of each new server, before that can say anything. */
  readonly onWillConnect = this.connecting.event;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
    private readonly status: Status,
  ) {}

  get client(): LanguageClient | undefined {
    return this.current?.client.isRunning() ? this.current.client : undefined;
  }

  /** That of the latest start, unless another is given. */
  async chosen(choosing = this.choice): Promise<Choice | undefined> {
    const choice = await choosing?.catch(() => undefined);
    return choice && "python" in choice ? choice : undefined;
  }

  restart(): Promise<void> {
    this.crashes.forget();
    return this.start();
  }

  /** Restarts only for another Python: the Python extension also announces the same one. */
  async followInterpreter(): Promise<void> {
    const generation = this.generation;
    const choosing = chooseInterpreter(this.context.extensionPath, this.log);
    const [before, now] = await Promise.all([this.chosen(), this.chosen(choosing)]);
    const isOther = before?.python.executable !== now?.python.executable;
    if (isOther && generation === this.generation) await this.restart();
  }

  async stop(): Promise<void> {
    this.generation += 1;
    this.closing = Promise.all([this.closing, this.current?.close()]);
    this.current = undefined;
    await this.closing;
  }

  private async start(): Promise<void> {
    this.status.set({ kind: "starting" });
    const choose = () => chooseInterpreter(this.context.extensionPath, this.log);
    const choosing = (this.choice = this.stop().then(choose));
    const generation = this.generation;
    const overtaken = () => generation !== this.generation;
    try {
      const choice = await choosing;
      if (overtaken()) return;
      if ("problem" in choice) {
        const trust = vscode.workspace.isTrusted ? [] : [MANAGE_TRUST];
        return this.fail(choice.problem, [...trust, OPEN_SETTING, RESTART]);
      }
      if (choice.warning)
        void notify(vscode.window.showWarningMessage, choice.warning, [OPEN_SETTING]);
      const { version, executable, origin } = choice.python;
      this.log.info(`Using Python ${version} at ${executable} (from ${origin})`);
      const connection = (this.current = new Connection(choice, this.context, this.log));
      this.connecting.fire(connection.client);
      void connection.ended.then((how) => (overtaken() ? undefined : this.recover(how)));
      if ((await connection.open()) && !overtaken()) this.status.set({ kind: "running", choice });
    } catch (error) {
      if (!overtaken()) this.fail(`Tensorwise could not start: ${String(error)}`, [SHOW_LOG]);
    }
  }

  private async recover(how: string): Promise<void> {
    if (this.crashes.record()) {
      this.log.error(`The server ${how}. Starting it again.`);
      return this.start();
    }
    const problem =
      `The Tensorwise server crashed ${TOO_OFTEN}, so your code is no longer checked. ` +
      `The last time, it ${how}. See the log for the cause, then choose Restart.`;
    this.fail(problem, [SHOW_LOG, RESTART]);
    await this.stop();
  }

  private fail(problem: string, actions: readonly vscode.Command[]): void {
    this.log.error(problem);
    this.status.set({ kind: "failed", problem });
    void notify(vscode.window.showErrorMessage, problem, actions);
  }
}
