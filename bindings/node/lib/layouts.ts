/** Selects the layout for `decode` and `idRange`, and caches parsed layouts. */

import type { Layout } from "./decoder";
import { native } from "./native";
import type { LayoutOptions } from "./types";

/** It bounds the memory of a program that takes specs from its input. */
const MAX_CACHE_SIZE = 64;

const layoutsBySpec = new Map<string | undefined, Layout>();

/** For each spec that `open` has used, the number of its generators that are not closed. */
const openCounts = new Map<string, number>();

/** The specs of the open generators, or of the closed ones if none is open. */
let candidateSpecs: string[] = [];

/** The layout of the only candidate, if there is exactly one. */
let generatorLayout: Layout | undefined;

export function countGenerator(spec: string, change: 1 | -1): void {
  openCounts.set(spec, (openCounts.get(spec) ?? 0) + change);
  const allSpecs = [...openCounts.keys()];
  const openSpecs = allSpecs.filter((each) => openCounts.get(each) !== 0);
  candidateSpecs = openSpecs.length > 0 ? openSpecs : allSpecs;
  generatorLayout = candidateSpecs.length === 1 ? getLayout(candidateSpecs[0]) : undefined;
}

/** Parses `spec` once. An error names `TICKFLAKE_LAYOUT`, unless `options` is the source of `spec`. */
export function getLayout(spec: string | undefined, options?: LayoutOptions): Layout {
  let layout = layoutsBySpec.get(spec);
  if (layout === undefined) {
    layout = native.resolveLayout(options, spec);
    if (layoutsBySpec.size >= MAX_CACHE_SIZE) layoutsBySpec.clear();
    layoutsBySpec.set(spec, layout);
  }
  return layout;
}

export function resolveLayout(options: LayoutOptions | undefined): Layout {
  if (options !== undefined) {
    // Native code reports what is invalid.
    if (!isWellFormed(options)) native.resolveLayout(options, undefined);
    const spec = options.layout ?? undefined;
    if (spec !== undefined) return getLayout(spec, options);
  }
  return generatorLayout ?? getLayoutWithoutGenerator();
}

function isWellFormed(options: LayoutOptions): boolean {
  if (typeof options !== "object" || options === null) return false;
  for (const name in options) if (name !== "layout") return false;
  return typeof (options.layout ?? "") === "string";
}

function getLayoutWithoutGenerator(): Layout {
  // The variable is read on every call, since a program may load its environment after an earlier one.
  if (candidateSpecs.length === 0) return getLayout(process.env.TICKFLAKE_LAYOUT);
  const message =
    `options.layout is missing, and the generators have different layouts: ${candidateSpecs.join(" and ")}; ` +
    "pass { layout: ids.layout }";
  throw Object.assign(new Error(message), { code: "invalid_config" });
}
