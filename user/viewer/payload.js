// Unpacks the data that user/export/html_page.c puts in the page.

/** @typedef {Map<string, Uint8Array>} Payload Its sections by name. */

/** Reads numbers in order. They are LEB128, with the first byte of each kept apart. */
export class Column {
  /**
   * @param {Payload} payload
   * @param {string} name
   */
  constructor(payload, name) {
    this.heads = payload.get(name) ?? new Uint8Array();
    this.tails = payload.get(`${name}, tails`) ?? new Uint8Array();
    this.head = 0;
    this.tail = 0;
  }

  next() {
    let byte = this.heads[this.head++];
    let value = byte & 127;
    // Times outgrow the 32 bits that shifts work on.
    for (let scale = 128; byte > 127; scale *= 128) {
      byte = this.tails[this.tail++];
      value += (byte & 127) * scale;
    }
    return value;
  }
}

/**
 * @param {string} text
 * @returns {Uint8Array<ArrayBuffer>}
 */
function fromBase64(text) {
  // Many times faster, in browsers from 2025 on.
  const native = Reflect.get(Uint8Array, "fromBase64");
  if (native) return native(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

/**
 * @param {string} text
 * @returns {Promise<Payload>}
 */
export async function unpackPayload(text) {
  const inflater = new DecompressionStream("deflate");
  const inflated = new Response(inflater.readable).arrayBuffer();
  const writer = inflater.writable.getWriter();
  const [bytes] = await Promise.all([inflated, writer.write(fromBase64(text)), writer.close()]);
  const sections = new Map();
  let at = 0;
  const sized = () => {
    const length = new DataView(bytes).getUint32(at, true);
    at += 4 + length;
    return new Uint8Array(bytes, at - length, length);
  };
  while (at < bytes.byteLength) sections.set(new TextDecoder().decode(sized()), sized());
  return sections;
}

/**
 * @param {Payload} payload
 * @param {string} name
 */
export function jsonSection(payload, name) {
  return JSON.parse(new TextDecoder().decode(payload.get(name)));
}
