// @ts-check
// Builds the native half into dist/: for this machine, or for the Rust target that is given.
// It copies the licences too, since npm packs no links.

import { copyFileSync } from "node:fs";

import { NapiCli } from "@napi-rs/cli";

const [target] = process.argv.slice(2);
const { task } = await new NapiCli().build({
  target,
  release: true,
  cargoOptions: ["--locked"],
  platform: true,
  binaryOnly: true,
  outputDir: "dist",
});
await task;

for (const name of ["LICENSE-APACHE", "LICENSE-MIT"]) copyFileSync(`../../${name}`, name);
