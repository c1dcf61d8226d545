"""fetch_conda.py PLATFORM PREFIX SPEC...: unpacks conda-forge packages, without their dependencies.

It does micromamba's job where that is not installed. Nothing of a package is run.
"""

import asyncio
import os
import sys

from rattler import Gateway, Platform, install


async def fetch(platform: str, prefix: str, specs: list[str]) -> None:
    gateway, chosen = Gateway(), []
    for spec in specs:
        (records,) = await gateway.query(
            ["conda-forge"], [Platform(platform)], [spec], recursive=False
        )
        if not records:
            sys.exit(f"conda-forge has no {spec} for {platform}")
        chosen.append(max(records))
    await install(chosen, prefix, platform=Platform(platform), show_progress=False)


if __name__ == "__main__":
    asyncio.run(fetch(sys.argv[1], sys.argv[2], sys.argv[3:]))
    # rattler's worker threads can crash an interpreter that is shutting down.
    os._exit(0)
