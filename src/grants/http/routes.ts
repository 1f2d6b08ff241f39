// How a request reaches its host: directly, or through the proxy that the environment names.
import * as http from "node:http";
import * as https from "node:https";
import type { LookupFunction } from "node:net";
import { misconfigured } from "../../system/errors.ts";
import type { Environment } from "../../system/settings.ts";

export const PROXY_VARIABLES = ["https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"];
/** Node passes over any other proxy in silence, and connects directly. */
const SUPPORTED_PROXY = /^https?:\/\//;
const KEEP_ALIVE = { keepAlive: true, timeout: 5000 };

/** Some systems ask a name server for a name under .localhost, and it could answer with any address. */
const lookUpLoopback: LookupFunction = (_hostname, { all }, callback) => {
  const ipv4 = { address: "127.0.0.1", family: 4 };
  if (all) process.nextTick(callback, null, [ipv4, { address: "::1", family: 6 }]);
  else process.nextTick(callback, null, ipv4.address, ipv4.family);
};

/** It has agents of its own, since Node's shared ones can be told to send plain http through a proxy. */
export class Routes {
  private readonly httpAgent = new http.Agent(KEEP_ALIVE);
  private readonly httpsAgent = new https.Agent(KEEP_ALIVE);
  private proxyAgent: https.Agent | undefined;

  constructor(private readonly env: Environment) {}

  /** Throws if the request needs a proxy that cannot be used. `mayUseProxy` leaves NO_PROXY to the agent. */
  to({ protocol, hostname }: URL): { agent: http.Agent; lookup?: LookupFunction; mayUseProxy: boolean } {
    const isHttps = protocol === "https:";
    const direct = { agent: isHttps ? this.httpsAgent : this.httpAgent, mayUseProxy: false };
    if (hostname.endsWith(".localhost")) return { ...direct, lookup: lookUpLoopback };
    const proxy = this.env.https_proxy || this.env.HTTPS_PROXY;
    if (!isHttps || !proxy) return direct;
    if (!SUPPORTED_PROXY.test(proxy) || !URL.canParse(proxy)) {
      throw misconfigured(
        "Nothing was sent: HTTPS_PROXY is not a URL that starts with http:// or https://.",
        "Ask the user to correct it.",
      );
    }
    this.proxyAgent ??= new https.Agent({ ...KEEP_ALIVE, proxyEnv: this.env });
    return { agent: this.proxyAgent, mayUseProxy: true };
  }
}
