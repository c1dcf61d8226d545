// Decompresses one block of LZ4's block format.

/**
 * False unless `input` fills `output` exactly.
 * @param {Uint8Array} input @param {Uint8Array} output
 */
export function decompressBlock(input, output) {
  let from = 0;
  let to = 0;
  /** A length of 15 goes on in the bytes that follow. @param {number} length */
  const extended = (length) => {
    for (let more = length === 15; more && from < input.length; more = input[from++] === 255)
      length += input[from];
    return length;
  };
  while (from < input.length) {
    const token = input[from++];
    let literals = extended(token >> 4);
    if (literals > input.length - from || literals > output.length - to) return false;
    if (literals > 64) {
      output.set(input.subarray(from, (from += literals)), to);
      to += literals;
    } else {
      while (literals--) output[to++] = input[from++];
    }
    if (from === input.length) return to === output.length;

    if (input.length - from < 2) return false;
    const distance = input[from++] | (input[from++] << 8);
    let length = extended(token & 15) + 4;
    if (!distance || distance > to || length > output.length - to) return false;
    // A match may overlap its own output.
    for (; length; length--, to++) output[to] = output[to - distance];
  }
  return false;
}
