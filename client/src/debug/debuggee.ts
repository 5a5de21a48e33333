// One debugged process, as its debug adapter's messages reveal it.

import type * as vscode from "vscode";
import { KERNEL_TYPES } from "./feature";

interface Source {
  path?: string;
  sourceReference?: number;
}

export interface PausedFrame {
  session: vscode.DebugSession;
  threadId: number;
  frameId: number;
  source?: Source;
  line: number;
  name: string;
  pause: number;
  reason: string;
}

/** The fields of the Debug Adapter Protocol that we read. */
export interface Message {
  seq: number;
  type: string;
  command?: string;
  event?: string;
  request_seq?: number;
  arguments?: { threadId?: number; context?: string };
  body?: {
    threadId?: number;
    allThreadsContinued?: boolean;
    reason?: string;
    category?: string;
    output?: string;
    exitCode?: number;
    stackFrames?: { id: number; line: number; name: string; source?: Source }[];
  };
}

const RESUMING = new Set(["continue", "next", "stepIn", "stepOut", "goto"]);
const ASSIGNING = new Set(["setVariable", "setExpression"]);

export class Debuggee implements vscode.DebugAdapterTracker {
  /** Whether it can evaluate expressions. */
  ready = false;
  /** A new pause or an edited value makes new objects, even where the adapter reuses an id. */
  readonly frames = new Map<number, PausedFrame>();
  /** Whether the program has been allowed to run. */
  private configured = false;
  private stop = { pause: 0, reason: "" };
  private readonly threadOfStackRequest = new Map<number, number>();
  /** Requests by which the user may change the paused program's values. */
  private readonly edits = new Set<number>();
  private readonly evaluations = new Set<{ frameId?: number; abandon: () => void }>();

  constructor(
    readonly session: vscode.DebugSession,
    private readonly changed: () => void,
  ) {}

  /** Fails as soon as the frame or the session is gone: the adapter may never answer then. */
  evaluate(expression: string, frameId?: number): Promise<string> {
    return new Promise((resolve, reject) => {
      const abandon = () => reject(new Error("the program has resumed or ended"));
      if (!this.canEvaluateIn(frameId)) return abandon();
      if (frameId === undefined && this.mayLoseAStop()) {
        return reject(new Error("a running kernel is asked only at a stop"));
      }
      const evaluation = { frameId, abandon };
      this.evaluations.add(evaluation);
      const request = { expression, frameId, context: "watch", format: { rawString: true } };
      void Promise.resolve(this.session.customRequest("evaluate", request))
        .then(({ result }: { result: string }) => resolve(result), reject)
        .finally(() => this.evaluations.delete(evaluation));
    });
  }

  onWillReceiveMessage(message: Message): void {
    if (message.command === "configurationDone") this.configured = true;
    if (ASSIGNING.has(message.command ?? "") || message.arguments?.context === "repl") {
      this.edits.add(message.seq);
    }
    const threadId = message.arguments?.threadId;
    if (threadId === undefined) return;
    if (message.command === "stackTrace") this.threadOfStackRequest.set(message.seq, threadId);
    else if (RESUMING.has(message.command ?? "")) this.resumed(threadId);
  }

  onDidSendMessage(message: Message): void {
    if (message.event === "initialized") {
      this.ready = true;
      this.changed();
    } else if (message.event === "stopped") {
      this.stop = { pause: this.stop.pause + 1, reason: message.body?.reason ?? "" };
      // Run by Line asks for the stack before it passes the event on.
      for (const [id, frame] of this.frames) {
        if (frame.threadId === message.body?.threadId)
          this.frames.set(id, { ...frame, ...this.stop });
      }
    } else if (message.event === "continued") {
      this.resumed(message.body?.allThreadsContinued ? undefined : message.body?.threadId);
    } else if (message.event === "terminated") {
      this.onWillStopSession();
    } else if (message.type === "response" && message.command === "stackTrace") {
      this.recordStack(message);
    } else if (message.type === "response" && this.edits.delete(message.request_seq ?? -1)) {
      for (const [id, frame] of this.frames) this.frames.set(id, { ...frame });
      this.changed();
    }
  }

  onWillStopSession(): void {
    this.ready = false;
    this.resumed(undefined);
  }

  onExit(): void {
    this.onWillStopSession();
  }

  private recordStack({ request_seq = -1, body }: Message): void {
    const threadId = this.threadOfStackRequest.get(request_seq);
    if (threadId === undefined) return;
    this.threadOfStackRequest.delete(request_seq);
    for (const { id, source, line, name } of body?.stackFrames ?? []) {
      if (this.frames.has(id)) continue;
      const place = { source, line, name };
      this.frames.set(id, { session: this.session, threadId, frameId: id, ...place, ...this.stop });
    }
    this.changed();
  }

  /** One thread, or all of them. */
  private resumed(threadId: number | undefined): void {
    const affected = (thread: number) => threadId === undefined || thread === threadId;
    for (const [id, frame] of this.frames) if (affected(frame.threadId)) this.frames.delete(id);
    for (const [seq, thread] of this.threadOfStackRequest) {
      if (affected(thread)) this.threadOfStackRequest.delete(seq);
    }
    for (const evaluation of this.evaluations) {
      if (this.canEvaluateIn(evaluation.frameId)) continue;
      this.evaluations.delete(evaluation);
      evaluation.abandon();
    }
    this.changed();
  }

  /**
   * ipykernel pairs replies with requests by their order. If a cell stops during an evaluation,
   * it takes the wrong reply for its own, and reports no stop until the kernel is restarted.
   */
  private mayLoseAStop(): boolean {
    return this.configured && KERNEL_TYPES.includes(this.session.type);
  }

  private canEvaluateIn(frameId: number | undefined): boolean {
    return this.ready && (frameId === undefined || this.frames.has(frameId));
  }
}
