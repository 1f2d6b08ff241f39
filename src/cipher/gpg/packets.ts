/** The key ID that stands for a hidden recipient. */
export const HIDDEN = "0000000000000000";

const PUBLIC_KEY_ENCRYPTED = 1;
const MARKER = 10;

function dearmor(message: Buffer): Buffer {
  const text = message.toString("latin1", 0, 256 * 1024);
  const begin = text.indexOf("-----BEGIN PGP MESSAGE-----");
  const blankLine = /\n[ \t\r]*\n/.exec(text.slice(begin));
  return begin < 0 || !blankLine ? message : Buffer.from(text.slice(begin + blankLine.index), "base64");
}

/** The packet header at `at` (RFC 9580, section 4.2). */
function header(data: Buffer, at: number): { tag: number; start: number; length: number } {
  const first = data.readUInt8(at);
  if (!(first & 0x40)) {
    const size = 1 << (first & 3);
    return { tag: (first >> 2) & 15, start: at + 1 + size, length: data.readUIntBE(at + 1, Math.min(size, 4)) };
  }
  const tag = first & 0x3f;
  const octet = data.readUInt8(at + 1);
  if (octet < 192) return { tag, start: at + 2, length: octet };
  if (octet < 255) return { tag, start: at + 3, length: (octet - 192) * 256 + data.readUInt8(at + 2) + 192 };
  return { tag, start: at + 6, length: data.readUInt32BE(at + 2) };
}

/**
 * The IDs of the keys that a message is encrypted to, sorted; none if it is no such message. They stand in clear at
 * its front, and reading them here saves a process for every entry of a folder.
 */
export function recipientKeyIds(message: Buffer): string[] {
  const data = (message[0] ?? 0) & 0x80 && message[0] !== 0xef ? message : dearmor(message);
  const ids = new Set<string>();
  for (let at = 0; at + 12 < data.length && data[at]! & 0x80; ) {
    const { tag, start, length } = header(data, at);
    if (tag === PUBLIC_KEY_ENCRYPTED) ids.add(data[start] === 3 ? data.toString("hex", start + 1, start + 9) : HIDDEN);
    else if (tag !== MARKER) break;
    at = start + length;
  }
  return [...ids].map((id) => id.toUpperCase()).sort();
}
