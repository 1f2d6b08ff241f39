import { type ErrorCode, PassError } from "../system/errors.ts";

/** A kind of action that the user must have switched on. */
export type Gate = "write" | "destructive" | "network" | "http" | "command";

const GATES: Record<Gate, { code: ErrorCode; opener: string }> = {
  write: { code: "writes_disabled", opener: "PASS_MCP_ALLOW_WRITES=1" },
  destructive: { code: "destructive_disabled", opener: "PASS_MCP_ALLOW_WRITES=1 and PASS_MCP_ALLOW_DESTRUCTIVE=1" },
  network: { code: "network_disabled", opener: "PASS_MCP_ALLOW_NETWORK=1" },
  http: { code: "not_granted", opener: "an [http.NAME] grant in PASS_MCP_GRANTS" },
  command: { code: "not_granted", opener: "a [command.NAME] grant in PASS_MCP_GRANTS" },
};

export class Gates {
  constructor(private readonly open: Record<Gate, boolean>) {}

  isOpen(gate: Gate): boolean {
    return this.open[gate];
  }

  /** Throws the gate's own error code if it is closed. */
  check(gate: Gate): void {
    if (gate === "destructive") this.check("write");
    if (this.open[gate]) return;
    const fix = `Only the user can open it, by starting the server with ${GATES[gate].opener}.`;
    throw new PassError(GATES[gate].code, `The ${gate} gate is closed.`, fix);
  }

  /** One sentence for each closed gate of the store. */
  describeClosed(): string[] {
    const closed = (["write", "destructive", "network"] as const).filter((gate) => !this.open[gate]);
    return closed.map((gate) => `The ${gate} gate is closed; only the user can open it, with ${GATES[gate].opener}.`);
  }
}
