import type { EntryName } from "../entry/names.ts";
import { addDestinations, type Call } from "../system/call.ts";
import type { GlobList } from "../system/globs.ts";
import type { Programs } from "../system/programs.ts";
import type { Settings } from "../system/settings.ts";
import { Allowances } from "./allowances.ts";
import { type AccessRequest, Approvals } from "./approvals.ts";
import { AuditLog } from "./audit.ts";
import { type Author, ChangePermit } from "./change-permit.ts";
import { Gates } from "./gates.ts";
import { type GrantedPart, Levels, sealed } from "./levels.ts";
import { Permit } from "./permits.ts";
import { Person } from "./person.ts";
import type { ApprovalItem, Disclosure, LoginTarget } from "./questions.ts";
import { Scope } from "./scope.ts";
import { type OpenQuestion, openQuestions } from "./waiting/socket.ts";
import { type KeptPrompt, WaitingQuestions } from "./waiting/waiting.ts";

/** Whom a process serves. Seals and asking bind a model; a person at a terminal is bound by the scope alone. */
export interface Principal {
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
  readonly allowances: Omit<Allowances, "add">;
  readonly #allowances: Allowances;
  readonly #approvals: Approvals;
  readonly #person: Person;
  readonly #stateDir: string;

  constructor(
    settings: Settings,
    programs: Programs,
    private readonly principal: Principal,
  ) {
    const { seals, asks } = settings;
    this.scope = new Scope(settings.scope);
    this.levels = new Levels(this.scope, principal.kind === "model" ? { seals, asks } : undefined, principal.granted);
    this.gates = new Gates({ ...settings.gates, http: principal.http, command: principal.command });
    this.audit = new AuditLog(settings.auditLog, settings.storeDir);
    this.allowances = this.#allowances = new Allowances(settings);
    this.#stateDir = settings.stateDir;
    this.#person = new Person(programs, new WaitingQuestions(settings, this.#allowances));
    this.#approvals = new Approvals(this.#person, this.#allowances);
  }

  get servesPerson(): boolean {
    return this.principal.kind === "person";
  }

  /**
   * Throws for a hidden or sealed entry. For asked ones it waits for the person, and throws unless they approve.
   * `digest` is that of the file, where there is only one, and `place` where its login is wanted.
   */
  async permitShow(
    names: EntryName[],
    disclosure: Disclosure,
    call: Call,
    digest?: string,
    place?: LoginTarget,
  ): Promise<Permit<"show">> {
    for (const name of names) {
      this.scope.check(name);
      if (this.levels.of(name) === "sealed") throw sealed(name);
    }
    const asked = names.filter((name) => this.levels.of(name) === "asked");
    await this.#approve({ names, asked, digest, disclosure, place }, call);
    // The result leaves only after the call's line, with these names, is in the audit log.
    if (disclosure !== "health" && disclosure !== "labels") call.record.names = names;
    return new Permit(this.levels, "show", names);
  }

  /** Throws for a hidden entry. */
  permitInspect(name: EntryName): Permit<"inspect"> {
    return new Permit(this.levels, "inspect", [this.scope.check(name)]);
  }

  /** For sending values on unseen. A model may use only what a grant refers to. The audit log gets a line first. */
  async permitUse(names: EntryName[], destinations: string[], call: Call): Promise<Permit<"use">> {
    for (const name of names) {
      this.scope.check(name);
      if (!this.servesPerson && !this.levels.isGranted(name)) throw sealed(name);
    }
    call.record.names = [...new Set(names)];
    call.record.to = destinations;
    this.audit.begin(call.record);
    return new Permit(this.levels, "use", names);
  }

  /** Whether `allow` lets the model see this entry just now. */
  isAllowed(name: string): boolean {
    return this.#approvals.allowed()(name);
  }

  /** Approves seeing entries for a while. A process that serves a model cannot. */
  allow(globs: GlobList, milliseconds: number): Promise<void> {
    if (!this.servesPerson) throw new Error("Only a person can allow.");
    return this.#allowances.add(globs, milliseconds);
  }

  /** The questions that wait for `approve` in any server. A process that serves a model cannot answer them. */
  openQuestions(): Promise<OpenQuestion[]> {
    if (!this.servesPerson) throw new Error("Only a person can approve.");
    return openQuestions(this.#stateDir);
  }

  /** Has the person type a secret. Undefined if they cancel. */
  askForValue(prompt: KeptPrompt, call: Call): Promise<string | undefined> {
    return this.#person.askForValue(prompt, call);
  }

  /** Returns if the person approves this use of a grant that says to ask. */
  approveGrant(use: ApprovalItem & { kind: "grant" }, call: Call): Promise<void> {
    this.audit.require();
    return this.#approvals.once([use], JSON.stringify(use), call);
  }

  /** For filling a login into a page, unseen. The person is asked about an asked entry, a weak password and a foreign place. */
  async permitFill(
    name: EntryName,
    digest: string | undefined,
    place: LoginTarget,
    call: Call,
  ): Promise<Permit<"fill">> {
    const names = [this.scope.check(name)];
    const needsApproval = place.isWeak || this.levels.isAsked(name);
    await this.#approve({ names, asked: needsApproval ? names : [], digest, place }, call);
    call.record.names = names;
    addDestinations(call.record, [place.address]);
    this.audit.begin(call.record);
    return new Permit(this.levels, "fill", names);
  }

  /** For the store at `mountPoint`. Throws unless the gate is open. `author` says who chooses the new values. */
  permitChange(
    gate: "write" | "destructive" | "network",
    mountPoint: string,
    call: Call,
    author: Author = "model",
  ): ChangePermit {
    this.gates.check(gate);
    const { scope, levels, gates, audit } = this;
    return new ChangePermit({ scope, levels, gates, audit, approvals: this.#approvals }, mountPoint, call, author);
  }

  async #approve(request: AccessRequest, call: Call): Promise<void> {
    if (request.asked.length === 0 && !request.place?.isForeign) return;
    this.audit.require();
    await this.#approvals.toOpen(request, call);
  }
}
