"""`inferspy.exe run --operators` on Microsoft's build of ONNX Runtime."""

import pytest

import wine
from harness import HOSTS
from operators_support import check_profiled_host


@pytest.mark.parametrize("language", ["c", "python"])
def test_profiles_end_in_every_way_unnoticed(
    language, record_windows, compile_windows, models, tmp_path
):
    ort = wine.OLD_ORT  # it starts soonest
    command = [ort.python, HOSTS / "profiled_host.py"]
    if language == "c":
        flags = [HOSTS / "windows" / "platform.c", *ort.link_flags(tmp_path)]
        command = [compile_windows(HOSTS / "profiled_host.c", *flags)]
    folder = tmp_path / "plätze"
    folder.mkdir()
    # Wine takes TMP from its registry, whatever the environment says.
    under = ["cmd", "/c", "set", f"TMP={wine.windows_path(folder)}&"]
    recording = record_windows(
        *command, models / "heavy.onnx", options=["--operators"], under=under, cwd=folder
    )
    check_profiled_host(recording, folder)
