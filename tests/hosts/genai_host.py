"""genai_host.py FOLDER: generates six tokens from a prompt of four with onnxruntime-genai."""

import sys

import onnxruntime_genai as genai


def main(folder):
    model = genai.Model(folder)
    generator = genai.Generator(model, genai.GeneratorParams(model))
    generator.append_tokens([1, 2, 3, 4])
    for _ in range(6):
        generator.generate_next_token()
    print(*generator.get_sequence(0))


if __name__ == "__main__":
    main(sys.argv[1])
    print("host is done", file=sys.stderr)
    sys.exit(7)
