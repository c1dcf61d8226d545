"""fetch_headers.py VERSION PREFIX: unpacks conda-forge's onnxruntime-cpp, without its dependencies.

It is the one package that holds ONNX Runtime's C and C++ headers.
"""

import asyncio
import os
import sys

from rattler import Gateway, install


async def fetch(version: str, prefix: str) -> None:
    spec = f"onnxruntime-cpp =={version} *_cpu"
    # The headers are the same on every platform.
    (records,) = await Gateway().query(["conda-forge"], ["linux-64"], [spec], recursive=False)
    if not records:
        sys.exit(f"conda-forge has no {spec}")
    await install([max(records)], prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(fetch(sys.argv[1], sys.argv[2]))
    # rattler's worker threads can crash an interpreter that is shutting down.
    os._exit(0)
