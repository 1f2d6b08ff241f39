import { CodeFilled, CodeRequest, LoginFilled, LoginRequest, Saved, SaveRequest } from "../../browser/messages.ts";
import { tool } from "../tool.ts";

export const browserTools = [
  tool({
    name: "fill_login",
    title: "Sign in, sign up or rotate in the browser",
    description:
      "Fills the username and password into the site's form, submits it and wipes the fields. You never see the password. Fill any other fields first, but not one for a one-time code, which this fills too. A `new` password is saved before the site gets it; if the site refuses it, call undo with `change`.",
    effect: "fills",
    input: LoginRequest.shape,
    output: LoginFilled.shape,
    run: (args, browser, { call }) => browser.fillLogin(args, call),
  }),
  tool({
    name: "fill_otp",
    title: "Enter a one-time code in the browser",
    description:
      "Fills the entry's present code into one field or a row of boxes, and submits it. You never see the code.",
    effect: "fills",
    input: CodeRequest.shape,
    output: CodeFilled.shape,
    run: (args, browser, { call }) => browser.fillCode(args, call),
  }),
  tool({
    name: "save_from_page",
    title: "Save a secret from the browser",
    description:
      "Presses a button, saves the authenticator QR code or key, the recovery codes or the API token that appears, and takes it off the page. You never see it. It replaces no value.",
    effect: "saves",
    input: SaveRequest.shape,
    output: Saved.shape,
    run: (args, browser, { call }) => browser.saveFromPage(args, call),
  }),
];
