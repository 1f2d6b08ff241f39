import { encodings } from "./destination.js";
import { escaped } from "./shop.js";
import { SEED, URI } from "./world.js";

export const SECRET = `s3cr&t'"<Pw>\\ 9é`;
export const ENTRY = { "web/shop.localhost/ann": `${SECRET}\n${URI}\n` };
export const USER = "<input name=user aria-label=User>";
const asFormData = (value) => new URLSearchParams({ v: value }).toString().slice("v=".length);
export const leaks = (text, secrets) =>
  secrets
    .flatMap((each) => [...encodings(each), escaped(each), asFormData(each), each.slice(0, -2)])
    .filter((each) => text.includes(each));
export const recentCodes = (world) =>
  world.run("oathtool", ["--totp", "-b", "-w", "1", "-N", "30 seconds ago", SEED]).toString().split("\n");
