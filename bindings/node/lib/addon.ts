/** Picks this machine's native code from among the package's. */

import { readdirSync } from "node:fs";

import type { Native } from "./native";

export function load(): Native {
  const here = `${process.platform}-${process.arch}`;
  // The files are named as in tickflake.linux-x64-gnu.node and tickflake.darwin-arm64.node.
  const built = readdirSync(__dirname).flatMap((file) => /^tickflake\.(.+)\.node$/.exec(file)?.[1] ?? []);
  if (built.length === 0) {
    throw new Error(`tickflake found no native addon in ${__dirname}; mark the package as external in your bundler`);
  }
  try {
    return require(`./tickflake.${built.find((name) => `${name}-`.startsWith(`${here}-`)) ?? here}.node`);
  } catch (cause) {
    const message =
      `tickflake cannot load its native addon on ${here}: this package was built for ${built.join(" and ")}; ` +
      "install a build for this system's OS, CPU and C library";
    throw new Error(message, { cause });
  }
}
