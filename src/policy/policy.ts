import type { EntryName } from "../entry/names.ts";
import type { Settings } from "../system/settings.ts";
import { AuditLog } from "./audit.ts";
import { Gates } from "./gates.ts";
import { type GrantedPart, Levels, sealed } from "./levels.ts";
import { ChangePermit, Permit, type Use } from "./permits.ts";
import { Scope } from "./scope.ts";

/** Whom a process serves. Seals bind a model; a person at a terminal is bound by the scope alone. */
export interface Holder {
  kind: "model" | "person";
  granted: GrantedPart[];
  /** Whether there is a grant of that kind. */
  http: boolean;
  command: boolean;
}

/** Decides what may be opened and changed. The store does neither without a permit from here. */
export class Policy {
  readonly scope: Scope;
  readonly levels: Levels;
  readonly gates: Gates;
  readonly audit: AuditLog;

  constructor(
    settings: Settings,
    private readonly holder: Holder,
  ) {
    this.scope = new Scope(settings.scope);
    this.levels = new Levels(this.scope, holder.kind === "model" ? settings.seals : [], holder.granted);
    this.gates = new Gates({ ...settings.gates, http: holder.http, command: holder.command });
    this.audit = new AuditLog(settings.auditLog);
  }

  /** Throws unless every one of the entries may be opened for this purpose. */
  async permit<U extends Use>(use: U, names: EntryName[]): Promise<Permit<U>> {
    for (const name of names) {
      this.scope.check(name);
      if (use === "show" && this.levels.of(name) !== "open") throw sealed(name);
      if (use === "use" && this.holder.kind === "model" && !this.levels.isGranted(name)) throw sealed(name);
    }
    if (use !== "inspect") this.audit.require();
    return new Permit(this.levels, use, names);
  }

  /** Throws unless the gate is open. `author` says who chooses the new values. */
  async permitChange(gate: "write" | "destructive" | "network", author?: "user"): Promise<ChangePermit> {
    this.gates.check(gate);
    return new ChangePermit(this.scope, this.levels, author === "user");
  }
}
