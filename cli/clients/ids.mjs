/** @type {(replicas: string[], n?: number, key?: bigint) => Promise<bigint[]>} */
export async function newIds(replicas, n = 1, key = undefined) {
  const headers = { Authorization: `Bearer ${process.env.TICKFLAKE_TOKEN ?? ""}` };
  const query = key === undefined ? `n=${n}` : `n=${n}&key=${key}`;
  for (const url of Array(5).fill(replicas).flat()) {
    const request = { method: "POST", headers, signal: AbortSignal.timeout(15_000) };
    const answer = await fetch(`${url}/ids?${query}`, request).catch(() => null);
    const body = await answer?.text().catch(() => null);
    if (answer?.ok && body) return JSON.parse(body).ids.map(BigInt);
    if (answer && !answer.ok && answer.status < 500) throw new Error(`refused: ${body}`);
    await new Promise((resolve) => setTimeout(resolve, 200));
  }
  throw new Error("no replica has IDs");
}

/**
 * The Unix milliseconds, node and sequence of an ID in the twitter layout.
 * @type {(id: bigint) => number[]}
 */
export function decode(id) {
  return [(id >> 22n) + 1288834974657n, (id >> 12n) & 1023n, id & 4095n].map(Number);
}
