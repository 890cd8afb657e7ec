import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { TLSSocket } from "node:tls";

import { newDirectory, open, run } from "./support.mjs";

test("a PostgreSQL server that pg would not trust is sent no login", async (t) => {
  const cwd = newDirectory();
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=stranger -keyout key -out cert";
  await run("openssl", request.split(" "), { cwd });
  const [key, cert] = ["key", "cert"].map((name) => readFileSync(join(cwd, name)));

  // It agrees to TLS as PostgreSQL does, and hangs up on the first message inside it.
  let logins = 0;
  const stranger = createServer((socket) => {
    socket.on("error", () => {});
    socket.once("data", () => {
      socket.write("S");
      const tls = new TLSSocket(socket, { isServer: true, key, cert });
      tls.on("error", () => {});
      tls.once("data", () => (logins++, tls.destroy()));
    });
  });
  await once(stranger.listen(0, "127.0.0.1"), "listening");
  t.after(() => stranger.close());
  const { port } = /** @type {import("node:net").AddressInfo} */ (stranger.address());
  /** @param {string} options */
  const connect = (options) => open(`postgres://ids@127.0.0.1:${port}/shop?${options}`, { claimTimeoutMs: 0 });

  for (const options of ["sslmode=require", "ssl=true", "sslmode=prefer"]) {
    await assert.rejects(connect(options), { code: "invalid_config", message: /certificate/ });
    assert.equal(logins, 0, options);
  }
  for (const options of ["sslmode=no-verify", "sslmode=require&uselibpqcompat=true"]) {
    logins = 0;
    await assert.rejects(connect(options), { code: "store_unavailable" });
    assert.ok(logins > 0, options);
  }
});
