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

  const add = (piece: Buffer): void => {
    pieces.push(piece);
    size += piece.length;
    if (size <= maxBytes) return;
    const all = Buffer.concat(pieces);
    pieces = [Buffer.concat([all.subarray(0, EDGE_BYTES), all.subarray(-EDGE_BYTES)])];
  };

  return (chunk) => {
    let rest = chunk;
    for (let at = rest.indexOf(separator); at >= 0; at = rest.indexOf(separator)) {
      add(rest.subarray(0, at + 1));
      take(Buffer.concat(pieces), size <= maxBytes);
      pieces = [];
      size = 0;
      rest = rest.subarray(at + 1);
    }
    if (rest.length > 0) add(rest);
  };
}
