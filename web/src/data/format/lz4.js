// Decompresses one block of LZ4's block format.

/**
 * False unless `input` fills `output` exactly.
 * @param {Uint8Array} input @param {Uint8Array} output
 */
export function decompressBlock(input, output) {
  let from = 0;
  let to = 0;
  while (from < input.length) {
    const token = input[from++];
    // A length of 15 goes on in the bytes that follow.
    let literals = token >> 4;
    for (let more = literals === 15; more && from < input.length; more = input[from++] === 255)
      literals += input[from];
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
    let length = (token & 15) + 4;
    for (let more = length === 19; more && from < input.length; more = input[from++] === 255)
      length += input[from];
    if (!distance || distance > to || length > output.length - to) return false;
    // A match may overlap its own output.
    for (; length; length--, to++) output[to] = output[to - distance];
  }
  return false;
}
