"""Trades that are posted to `inferspy.exe serve`."""

import wine
from server_support import ANY_PORT, serving
from test_trades_serve import post, profits


def test_trades_outlast_a_kill_and_a_torn_end_and_have_one_writer(tmp_path):
    path = tmp_path / "né" / "trades.jsonl"
    words = ["serve", *ANY_PORT, "--trades-file", wine.windows_path(path)]
    command = wine.command(wine.need_inferspy(), *words)
    with serving(*command) as server:
        assert post(server, {"pnl": 0.1 + 0.2, "id": "a"}, {"pnl": -2}) == (2, 0)
        second = wine.inferspy(*words)
        assert (second.returncode, "is in use" in second.stderr) == (1, True)

    # Wine lets go of a killed program's file in its own time, so the next server takes a copy.
    copy = tmp_path / "copy.jsonl"
    copy.write_bytes(path.read_bytes() + b'{"received":"' + b"2" * 300)
    words[-1] = wine.windows_path(copy)
    with serving(*wine.command(wine.need_inferspy(), *words)) as server:
        assert "was cut off" in server.stderr
        assert post(server, {"pnl": 0.1 + 0.2, "id": "a"}, {"pnl": 3}) == (1, 1)
        assert profits(server) == [0.1 + 0.2, -2, 3]
        assert "\ninferspy_trades_closed_total 3\n" in server.get("/metrics").text
    assert copy.read_bytes().endswith(b'"pnl":3}]}\n')
