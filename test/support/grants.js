import { destination } from "./destination.js";
import { ALL_GATES, World } from "./world.js";

export const TOKEN = 'p@ss/w#rd:"é&+ 4f9a';
export const ISSUED = "sk_live/9f3c&1d2e7b";
export const entries = {
  "api/token": `${TOKEN}\nlogin: app\nrefresh: refresh-0\n`,
  "app/env": "# settings\nKEY='from the entry'\nDB=postgres://app:inner-password@db.test/app\n",
  "app/json": '{\n  "id": 7,\n  "key": "first line of it\\nsecond line of it"\n}\n',
};
export const shell = (name, script, more = "") =>
  `[command.${name}]\nargv = ["/bin/sh", "-c", ${JSON.stringify(script)}]\n${more}\n`;

/** A server with the grants that `toml` writes for a destination, which answers with `handle`. */
export async function granted(handle, toml, env = {}, git = false) {
  const [world, api] = [new World({ entries, git }), await destination(handle)];
  return { world, api, ...(await world.serve({ ...world.grants(toml(api.url)), ...env })) };
}

/** As `granted`, with a destination that issues the key ISSUED. */
export const issuing = (more = "", git = false, meanwhile = () => {}) =>
  granted(
    ({ url, headers }, response) => {
      meanwhile();
      response.writeHead(url.includes("fail") ? 500 : 201, { location: `/keys/${encodeURIComponent(ISSUED)}` });
      const echo = Buffer.from(headers.key, "latin1").toString();
      response.end(url.includes("fail") ? "no" : JSON.stringify({ data: [{ key: ISSUED }], echo, wrapped: { echo } }));
    },
    (url) =>
      `[http.api]\nbase_url = "${url}"\nheaders = { Key = "pass://api/token" }\n${more}\n${shell("key", "printf 'one line\\nanother line\\n'")}`,
    ALL_GATES,
    git,
  );

/** Decrypts the kept answer that a message points to. */
export const rescued = (world, message) => world.gpg(["-d", /gpg -d (\S+)`/.exec(message)[1]]).toString();
