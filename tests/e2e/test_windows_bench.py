"""`inferspy.exe bench`, with Microsoft's DLL."""

import json
import shutil

import wine


def test_a_model_is_measured_and_recorded(models, tmp_path):
    folder = tmp_path / "modèle ü"
    folder.mkdir()
    wine.NEW_ORT.place_in(folder)
    model, path = folder / "dense.onnx", folder / "bench.ispy"
    shutil.copy(models / "dense.onnx", model)
    # This provider has only operators of its own, so it takes nothing and calls nobody.
    options = ["--runs", "9", "--warmup", "0", "--shape", "n=4", "--provider", "azure"]
    options += ["--concurrency", "2", "--json", "--ort", folder, "-o", path]
    found = json.loads(wine.inferspy("bench", model, *options, check=True).stdout)
    assert found["ort_version"] == wine.NEW_ORT.version
    assert (found["inputs"], found["inferences"]) == ("x float32[4,64]", 9)
    assert found["ran_on"] == {"CPUExecutionProvider": 1}
    (recorded,) = wine.read_report(path)["models"]
    assert recorded["model"] == "dense.onnx"
    assert recorded["inferences"] == 9 + found["warmup_inferences"]


def test_tuning_finds_the_active_pythons_library(models):
    options = ["--tune", "--threads", "1", "--runs", "6", "--warmup", "0", "--json"]
    env = {"VIRTUAL_ENV": wine.NEW_ORT.python.parent, "WINEPATH": wine.NEW_ORT.python.parent}
    done = wine.inferspy("bench", models / "dense.onnx", *options, env=env, check=True)
    found = json.loads(done.stdout)
    assert wine.linux_path(found["library"]).samefile(wine.NEW_ORT.library)
    assert [(trial["best"], trial["error"]) for trial in found["trials"]] == [(True, None)]
