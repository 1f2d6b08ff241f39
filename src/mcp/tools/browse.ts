import * as z from "zod";
import { GrantSummary } from "../../grants/messages.ts";
import { PassError } from "../../system/errors.ts";
import { Found, Health, StoreInfo } from "../../vault/results.ts";
import { aside, boundsOf, PageFacts, Paging, pageFrom, pageOf } from "../page.ts";
import { number, off, subfolder, text, texts, tool } from "../tool.ts";

function checkConfirmed(isConfirmed: boolean): void {
  if (isConfirmed) return;
  const fix = "If the user wants that, call again with confirm_decrypt_all=true. find searches names without it.";
  throw new PassError("confirmation_required", "This decrypts every entry that it looks at.", fix);
}

export const browseTools = [
  tool({
    name: "store_info",
    title: "Describe the store",
    description:
      "The store's recipients, git remotes, open gates, grants, whether the key is unlocked, and warnings. Decrypts nothing. Call it first when something fails.",
    effect: "inspects",
    input: {},
    output: { ...StoreInfo.shape, grants: z.array(GrantSummary) },
    run: async (_, vault, { grants }) => ({ ...(await vault.describeStore()), grants: grants.describe() }),
  }),
  tool({
    name: "list",
    title: "List entries",
    description: "Entry names, sorted. Decrypts nothing.",
    effect: "inspects",
    input: { subfolder, ...Paging.shape },
    output: { names: texts, subfolder: text.nullable(), ...PageFacts.shape },
    async run(args, vault) {
      const [names, facts] = pageOf(await vault.listEntries(args.subfolder), args);
      return { names, subfolder: args.subfolder || null, ...facts };
    },
  }),
  tool({
    name: "find",
    title: "Find entries by name",
    description: "Names that contain the query, in any case; a domain finds web/DOMAIN/user. Decrypts nothing.",
    effect: "inspects",
    input: { query: text.min(1), subfolder, ...Paging.shape },
    output: { names: texts, query: text, ...PageFacts.shape },
    async run(args, vault) {
      const [names, facts] = pageOf(await vault.findEntries(args.query, args.subfolder), args);
      return { names, query: args.query, ...facts };
    },
  }),
  tool({
    name: "grep",
    title: "Search inside entries",
    description:
      "Decrypts every unsealed entry and gives the matching lines, which may be secrets; `skipped` counts the sealed. Needs confirm_decrypt_all. Prefer find. After a timeout, call it again to go on.",
    effect: "shows",
    input: {
      pattern: text.min(1).describe("POSIX basic regular expression"),
      confirm_decrypt_all: off,
      case_insensitive: off,
      subfolder,
      ...Paging.shape,
    },
    output: { ...Found.shape, redacted_entries: number, ...PageFacts.shape },
    async run(
      { pattern, case_insensitive: anyCase, confirm_decrypt_all, subfolder: under, ...paging },
      vault,
      { call },
    ) {
      checkConfirmed(confirm_decrypt_all);
      const found = await vault.searchEntries({
        pattern: { text: pattern, anyCase },
        subfolder: under,
        ...boundsOf(paging),
      });
      const [matches, facts] = pageFrom(found.matches, found.total, paging);
      return {
        ...found,
        matches,
        unreadable: aside(found.unreadable, paging, "unreadable", call.warn),
        ...facts,
        redacted_entries: 0,
      };
    },
  }),
  tool({
    name: "check_store",
    title: "Check the store's health",
    description:
      "Finds weak, reused and old passwords, those that a former recipient can still read, entries encrypted to the wrong recipients, unreadable entries and bad OTP seeds. Gives no value. Needs confirm_decrypt_all.",
    effect: "inspects",
    input: { confirm_decrypt_all: off, subfolder, ...Paging.shape },
    output: { ...Health.shape, ...PageFacts.shape },
    async run(args, vault, { call }) {
      checkConfirmed(args.confirm_decrypt_all);
      const health = await vault.checkHealth(args.subfolder);
      const [findings, facts] = pageOf(health.findings, args);
      const unknown = aside(health.recipients_unknown, args, "of unknown recipients", call.warn);
      return { checked: health.checked, sealed: health.sealed, findings, recipients_unknown: unknown, ...facts };
    },
  }),
];
