// Hosts drop a long result, so a long answer is given in pages. It is masked as a whole before it gets here.
import { isDeepStrictEqual } from "node:util";
import type { Call } from "../system/call.ts";
import { PassError } from "../system/errors.ts";
import type { CommandResult, HttpResponse } from "./messages.ts";

const MAX_RESULT_CHARACTERS = 25_000;
/** For what the server may add to a result later, such as a warning that the audit log cannot be written. */
const RESERVED_CHARACTERS = 1000;
const MAX_KEPT_ANSWERS = 16;
/** Pages are a multiple of this long, so that each page of base64 can be decoded by itself. */
const BASE64_GROUP = 4;
const PAGED_KEYS = ["body", "body_base64", "stdout", "stderr"];

type Answer = HttpResponse | CommandResult;

interface Kept<Result> {
  /** The arguments of the call, other than `offset`. */
  request: object;
  answer: Result;
  warnings: string[];
}

/** As much as fits of each of the answer's texts, from `offset` on. It counts code points, so none is cut in two. */
function pageOf<Result extends Answer>({ answer, warnings }: Kept<Result>, offset: number): Result {
  const paged: [string, unknown][] = Object.entries(answer).filter(([key]) => PAGED_KEYS.includes(key));
  const texts = paged.map(([key, text]) => ({ key, characters: Array.from(String(text)) }));
  const length = Math.max(...texts.map(({ characters }) => characters.length));
  const pageWith = (groups: number): Result => {
    const end = offset + groups * BASE64_GROUP;
    const slices = texts.map(({ key, characters }) => [key, characters.slice(offset, end).join("")] as const);
    const page = { ...answer, ...Object.fromEntries(slices) };
    return end < length ? { ...page, truncated: true, next_offset: end } : page;
  };

  // A binary search, since a character takes from one to six in JSON.
  let fitting = 1;
  let tooMany = MAX_RESULT_CHARACTERS / BASE64_GROUP;
  while (tooMany - fitting > 1) {
    const groups = Math.floor((fitting + tooMany) / 2);
    const size = JSON.stringify({ ...pageWith(groups), warnings }).length;
    if (size + RESERVED_CHARACTERS <= MAX_RESULT_CHARACTERS) fitting = groups;
    else tooMany = groups;
  }
  return pageWith(fitting);
}

/** Keeps the latest long answers of one tool in memory. */
export class Pages<Result extends Answer> {
  private kept: Kept<Result>[] = [];

  /** With an `offset` above 0, it gives more of the last answer to the same request, and never calls `work`. */
  async get(
    { offset, ...request }: { offset: number },
    call: Call,
    work: (call: Call) => Promise<Result>,
  ): Promise<Result> {
    if (offset > 0) return this.laterPage(request, offset, call);
    const warnings: string[] = [];
    const warn = (message: string): void => {
      warnings.push(message);
      call.warn(message);
    };
    const answer = await work({ ...call, warn });
    const latest = { request, answer, warnings };
    const page = pageOf(latest, 0);
    this.kept = this.kept.filter((earlier) => !isDeepStrictEqual(earlier.request, request));
    if (page.next_offset !== undefined) this.kept = [...this.kept, latest].slice(-MAX_KEPT_ANSWERS);
    return page;
  }

  private laterPage(request: object, offset: number, call: Call): Result {
    const kept = this.kept.find((earlier) => isDeepStrictEqual(earlier.request, request));
    if (!kept) {
      throw new PassError(
        "not_found",
        "No answer to this call is kept, or it is no longer kept. Nothing was sent or run.",
        "Give `offset` with the same other arguments as before. Without `offset`, the call is made again.",
      );
    }
    for (const warning of kept.warnings) call.warn(warning);
    const page = pageOf(kept, offset);
    if (page.truncated && page.next_offset === undefined && !page.timed_out) {
      call.warn("The answer was cut after its first 256 KiB, and this is the end of those. Ask for less at a time.");
    }
    // The audit log would record the change a second time.
    delete page.change;
    return page;
  }
}
