/** How much is kept of each end of a message that is too large. */
export const EDGE_BYTES = 1024;

/**
 * Gives a function that takes a stream's chunks, and hands over each message with the byte that ends it. Of one that is
 * larger than `maxBytes`, only both ends are kept.
 */
export function splitter(
  separator: "\0" | "\n",
  take: (message: Buffer, isWhole: boolean) => void,
  maxBytes = Number.POSITIVE_INFINITY,
): (chunk: Buffer) => void {
  let pieces: Buffer[] = [];
  let size = 0;
  return (chunk) => {
    for (let at = 0; at < chunk.length; ) {
      const end = chunk.indexOf(separator.charCodeAt(0), at) + 1;
      pieces.push(chunk.subarray(at, end || undefined));
      size += pieces.at(-1)!.length;
      if (size > maxBytes) {
        const all = Buffer.concat(pieces);
        pieces = [Buffer.concat([all.subarray(0, EDGE_BYTES), all.subarray(-EDGE_BYTES)])];
      }
      if (end === 0) return;
      take(pieces.length === 1 ? pieces[0]! : Buffer.concat(pieces), size <= maxBytes);
      [pieces, size, at] = [[], 0, end];
    }
  };
}
