import { PNG } from "pngjs";
import encodeQR from "qr";
import { expect } from "vitest";
import { serveBrowser } from "./browser.js";
import { form, PASSWORD, site } from "./shop.js";
import { World } from "./world.js";

export const SECRET = "Zq7-vex!Tundra42";
export const TOKEN = "sk_CANARY9f3b17c4e2d8a605";
export const NAME = "web/shop.localhost/ann";
export const HERE = { site: "shop.localhost" };
export const LOGIN = form("/in", PASSWORD);
export const button = (name, script) => `<button aria-label="${name}" onclick="${script}">${name}</button>`;
export const revealing = (html) =>
  `<template id=t>${html}</template>${button("Make", "out.append(t.content)")}<div id=out></div>`;
export const qrOf = (text) =>
  `data:image/gif;base64,${Buffer.from(encodeQR(text, "gif", { scale: 4 })).toString("base64")}`;
export const download = (name, text) =>
  `<a aria-label=Download download="${name}" href="data:application/octet-stream,${encodeURIComponent(text)}">Download</a>`;

/** How much ink a screenshot has. */
export function darkPixels(result) {
  expect(result.isError, JSON.stringify(result.content[0])).toBeFalsy();
  const { data } = PNG.sync.read(Buffer.from(result.content.find(({ type }) => type === "image").data, "base64"));
  return data.filter((value, at) => at % 4 === 1 && value < 60).length;
}

/** Gives a function that serves these pages on loopback, and opens a guarded browser of this kind. */
export const opener = (kind) =>
  async function open(pages, { entries = { [NAME]: `${SECRET}\n` }, env, flags } = {}) {
    const world = new World({ entries });
    const web = await site((path, data, response) => {
      const page = pages[path];
      return typeof page === "function" ? page({ data, response, at: web.at }) : page;
    });
    const browser = await serveBrowser(world, kind, env?.(world), flags);
    const visit = (path, host = "shop") => browser.go(web.at(host, path));
    return { ...browser, world, web, visit, told: () => JSON.stringify(browser.transcript) };
  };
