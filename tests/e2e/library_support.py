"""What tests/hosts/library_host.* must have seen, on either system."""


def by_name(entries, key="model"):
    return {entry[key]: entry for entry in entries}


def check_c_report(report):
    [model] = report["models"]
    assert (model["model"], model["inferences"]) == ("dense.onnx", 25)
    assert model["session_list"][0]["pool_threads"] == 2
    assert [(mark["name"], mark["count"]) for mark in report["marks"]] == [("step", 1500)]
    assert report["complete"] and report["dropped"] == 0


def check_python_report(said, order):
    report = said["report"]
    models = by_name(report["models"])
    heavy = models["heavy.onnx"]
    assert (heavy["inferences"], heavy["failed"]) == (31, 1)
    assert heavy["session_list"][0]["pool_threads"] == 2
    assert heavy["shapes"][0]["inputs"] == "x[64,256]"
    # A session from before the monitor has only its graph's name.
    assert models["dense" if order == "early" else "dense.onnx"]["inferences"] == 7
    if order == "early":
        assert models["dense"]["pool_cpu_ms_per_inference"] is None
    marks = {mark["name"]: mark["count"] for mark in report["marks"]}
    assert marks == {"load <b>é": 1, "request": 15, "raises": 1}
    assert (report["target"]["pid"], report["dropped"]) == (said["pid"], 0)

    again = said["again"]
    [heavy] = again["models"]
    assert (heavy["inferences"], again["marks"], again["dropped"]) == (4, [], 0)
    assert (heavy["session_list"][0]["pool_threads"], heavy["inherited_sessions"]) == (2, 0)
