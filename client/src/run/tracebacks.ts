// Follows runs without Tensorwise. If one ends in a traceback of torch's, the server marks the
// line, and this offers to run the program again.

import path from "node:path";
import { stripVTControlCharacters } from "node:util";
import * as vscode from "vscode";
import { type Location, RequestType } from "vscode-languageclient/node";
import { notify } from "../actions";
import type { Message } from "../debug/debuggee";
import { DEBUG_TYPES } from "../debug/feature";
import type { Server } from "../server";
import { type Launcher, RUN_WITH_ARGUMENTS } from "./launcher";
import { type Program, programIn, programOf, startsPython } from "./program";

interface Marked {
  location: Location;
  /** The outermost of the user's files. */
  script: string;
  /** The Python of the environment that torch came from, if the traceback shows it. */
  python: string | null;
}

const Ended = new RequestType<{ output: string; cwd: string; began: number }, Marked | null, void>(
  "tensorwise/run/plain",
);

const RUN_AGAIN = "tensorwise.runAgain";
const KEPT_CHARACTERS = 100_000;
const DEBUGPY_LAUNCHER = /debugpy[/\\].*launcher/;

const isWanted = () =>
  vscode.workspace.isTrusted && vscode.workspace.getConfiguration("tensorwise").get("run.offer");

/** The end of what one run has printed. */
class Output {
  readonly began = Date.now() / 1000;
  text = "";

  add(more: string): void {
    this.text += more;
    if (this.text.length > 2 * KEPT_CHARACTERS) this.text = this.text.slice(-KEPT_CHARACTERS);
  }
}

export function followPlainRuns(
  context: vscode.ExtensionContext,
  server: Server,
  launcher: Launcher,
): void {
  let again: (() => Thenable<unknown>) | undefined;
  /** Of the latest Run Without Debugging, whose command line does not show it all. */
  let launched: Program | undefined;

  async function ended({ text, began }: Output, cwd: string, program?: Program): Promise<void> {
    const output = stripVTControlCharacters(text);
    const asked = server.client?.sendRequest(Ended, { output, cwd, began });
    const marked = await asked?.catch(() => null);
    if (!marked) return;
    const { location, script, python } = marked;
    again = () =>
      program
        ? launcher.run({ ...program, python: program.python ?? python ?? undefined })
        : vscode.commands.executeCommand(RUN_WITH_ARGUMENTS, vscode.Uri.file(script));
    const file = path.basename(vscode.Uri.parse(location.uri).fsPath);
    const message =
      `PyTorch raised an error at ${file}:${location.range.start.line + 1}. ` +
      "Tensorwise can run the program again, and explain it.";
    const offer = { title: "Run with Tensorwise", command: RUN_AGAIN };
    await notify(vscode.window.showInformationMessage, message, [offer]);
  }

  const executions = new WeakMap<vscode.TerminalShellExecution, Promise<Output>>();

  function started({ execution }: vscode.TerminalShellExecutionStartEvent): void {
    if (!isWanted() || !startsPython(execution.commandLine.value)) return;
    const read = async (output: Output) => {
      for await (const text of execution.read()) output.add(text);
      return output;
    };
    executions.set(execution, read(new Output()));
  }

  async function finished({ execution, exitCode }: vscode.TerminalShellExecutionEndEvent) {
    const output = await executions.get(execution);
    if (!output) return;
    if (exitCode === 0) output.text = ""; // It has caught whatever it printed.
    const [line, cwd] = [execution.commandLine.value, execution.cwd?.fsPath];
    if (DEBUGPY_LAUNCHER.test(line)) {
      if (launched) await ended(output, launched.cwd, launched);
    } else await ended(output, cwd ?? "", cwd ? programIn(line, cwd) : undefined);
  }

  /** A session prints either to a terminal or, through its adapter, to the Debug Console. */
  function createDebugAdapterTracker(session: vscode.DebugSession) {
    const folder = session.workspaceFolder?.uri.fsPath ?? "";
    const isPlain = session.configuration.noDebug === true && isWanted();
    const program = (launched = isPlain ? programOf(session.configuration, folder) : undefined);
    if (!program) return undefined;
    const output = new Output();
    let inTerminal = false;
    return {
      onDidSendMessage({ command, event, body }: Message): void {
        if (command === "runInTerminal") inTerminal = true;
        if (event === "output" && body?.category === "stderr") output.add(body.output ?? "");
        if (event === "exited" && body?.exitCode === 0) output.text = "";
        if (event === "terminated" && !inTerminal) void ended(output, program.cwd, program);
      },
    };
  }

  context.subscriptions.push(
    vscode.commands.registerCommand(RUN_AGAIN, () => again?.()),
    vscode.window.onDidStartTerminalShellExecution(started),
    vscode.window.onDidEndTerminalShellExecution(finished),
    ...DEBUG_TYPES.map((type) =>
      vscode.debug.registerDebugAdapterTrackerFactory(type, { createDebugAdapterTracker }),
    ),
  );
}
