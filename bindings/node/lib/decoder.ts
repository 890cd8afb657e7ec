/** Decodes IDs with the masks from `src/masks.rs`, since creating the result in native code is several times slower. */

import { halves, trySplit } from "./halves";
import { native } from "./native";
import type { Parts } from "./types";

/** A part's value is `offset + (id & mask) * scale`, where `high` and `low` are the halves of the mask. */
interface PartMask {
  readonly high: number;
  readonly low: number;
  readonly scale: number;
  readonly offset: number;
}

interface Masks {
  readonly time: PartMask;
  readonly node: PartMask;
  readonly sequence: PartMask;
  readonly gene: PartMask | null;
  /** The bits that are 0 in every ID of the layout. */
  readonly unused: PartMask;
}

export interface Layout {
  readonly native: object;
  /** `null` if only native code can decode the layout. */
  readonly masks: Masks | null;
}

export function decodeId(layout: Layout, id: unknown): Parts {
  const { masks } = layout;
  if (masks !== null && trySplit(id)) {
    const high = halves.getInt32(0);
    const low = halves.getInt32(4);
    if (((high & masks.unused.high) | (low & masks.unused.low)) === 0) {
      return {
        time: new Date(extractPart(masks.time, high, low)),
        node: extractPart(masks.node, high, low),
        sequence: extractPart(masks.sequence, high, low),
        gene: masks.gene === null ? null : extractPart(masks.gene, high, low),
      };
    }
  }
  return native.decode(layout.native, id);
}

/** Every intermediate value has at most 53 significant bits, so the result is exact. */
function extractPart(mask: PartMask, high: number, low: number): number {
  return mask.offset + (((high & mask.high) >>> 0) * 2 ** 32 + ((low & mask.low) >>> 0)) * mask.scale;
}
