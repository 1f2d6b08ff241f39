/** The key ID that stands for a hidden recipient. */
export const HIDDEN = "0000000000000000";

const PUBLIC_KEY_ENCRYPTED = 1;
const MARKER = 10;

/** In a packet's first byte, the top bit is always set, and the next one marks the newer format. */
const PACKET_BIT = 0b1000_0000;
const NEW_FORMAT_BIT = 0b0100_0000;
const FIRST_BYTE_OF_BOM = 0xef;
/** A packet that names a key is longer than this, and no header is. */
const TOO_SHORT_BYTES = 12;
const BLANK_LINE = /\n[ \t\r]*\n/;

interface Header {
  tag: number;
  /** Where the packet's body starts. */
  start: number;
  length: number;
}

function startsPacket(data: Buffer, at: number): boolean {
  const byte = data[at];
  return byte !== undefined && (byte & PACKET_BIT) !== 0;
}

/** The packets at the front of an ASCII-armored message. Any other message is returned as it is. */
function dearmor(message: Buffer): Buffer {
  if (startsPacket(message, 0) && message[0] !== FIRST_BYTE_OF_BOM) return message;
  const text = message.toString("latin1", 0, 256 * 1024);
  const begin = text.indexOf("-----BEGIN PGP MESSAGE-----");
  if (begin < 0) return message;
  const headersLength = text.slice(begin).search(BLANK_LINE);
  if (headersLength < 0) return message;
  return Buffer.from(text.slice(begin + headersLength), "base64");
}

/** RFC 9580, section 4.2.2. The first byte is `10TTTTLL`: the tag, and a code for the size of the length. */
function legacyHeader(data: Buffer, at: number): Header {
  const first = data.readUInt8(at);
  const tag = (first & 0b0011_1100) >> 2;
  const lengthBytes = 2 ** (first & 0b0000_0011);
  return { tag, start: at + 1 + lengthBytes, length: data.readUIntBE(at + 1, Math.min(lengthBytes, 4)) };
}

/** RFC 9580, section 4.2.1. The first byte is `11TTTTTT`, and the length takes one, two or five bytes. */
function newHeader(data: Buffer, at: number): Header {
  const tag = data.readUInt8(at) & 0b0011_1111;
  const octet = data.readUInt8(at + 1);
  if (octet < 192) return { tag, start: at + 2, length: octet };
  if (octet < 255) return { tag, start: at + 3, length: (octet - 192) * 256 + data.readUInt8(at + 2) + 192 };
  return { tag, start: at + 6, length: data.readUInt32BE(at + 2) };
}

function headerAt(data: Buffer, at: number): Header {
  return data.readUInt8(at) & NEW_FORMAT_BIT ? newHeader(data, at) : legacyHeader(data, at);
}

/** In version 3 of the packet, eight bytes of key ID follow the version. Any other version counts as hidden. */
function keyIdAt(data: Buffer, start: number): string {
  const version = data[start];
  return version === 3 ? data.toString("hex", start + 1, start + 9).toUpperCase() : HIDDEN;
}

/**
 * The IDs of the keys that a message is encrypted to, sorted; none if it is no such message. They stand in clear at
 * its front, and reading them here saves a process for every entry of a folder.
 */
export function recipientKeyIds(message: Buffer): string[] {
  const data = dearmor(message);
  const ids = new Set<string>();
  let at = 0;
  while (data.length - at > TOO_SHORT_BYTES && startsPacket(data, at)) {
    const { tag, start, length } = headerAt(data, at);
    if (tag === PUBLIC_KEY_ENCRYPTED) ids.add(keyIdAt(data, start));
    else if (tag !== MARKER) break;
    at = start + length;
  }
  return [...ids].sort();
}
