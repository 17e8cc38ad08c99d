import json
import socket
from urllib.parse import parse_qs, urlsplit
from urllib.request import urlopen

import pytest

from kgtool.database import browse, query
from kgtool.database.server import PrivateServer
from kgtool.errors import KgtoolError


def test_the_server_is_on_loopback_and_its_password_stays_in_one_file(kgtool, db):
    server, password = db.server, db.address.password
    sockets = server.process().net_connections()
    assert {s.laddr.ip.removeprefix("::ffff:") for s in sockets} == {"127.0.0.1"}
    assert server.password_file.stat().st_mode & 0o777 == 0o600
    files = [file for name in ("logs", "conf", "run") for file in (server.home / name).iterdir()]
    shown = [kgtool("db", "status").output, kgtool("browse", "--no-open").output, repr(db.address)]
    texts = [*server.process().cmdline(), *shown, *(file.read_text() for file in files)]
    assert not any(password in text for text in texts)


def test_browser_is_served_with_its_style_and_no_way_out(home):
    link = urlsplit(browse("RETURN 'a & b #1' AS text", launch=False, home=home).url)
    (cypher,) = parse_qs(link.query)["arg"]
    assert not {"&", "#"} & set(cypher)
    assert query(cypher, home=home) == [{"text": "a & b #1"}]
    with urlopen(f"http://{link.netloc}{link.path}kgtool/style.grass") as response:
        assert b"node.Prediction" in response.read()
        assert "default-src 'self'" in response.headers["Content-Security-Policy"]


def test_data_outlives_a_kill_a_bad_setting_a_taken_port_and_a_lost_password(
    kgtool, home, monkeypatch
):
    query("CREATE (:Mine)", home=home)
    server = PrivateServer(home)
    process, port = server.process(), server.ports()["bolt"]
    process.kill()
    process.wait()
    with monkeypatch.context() as patch:
        patch.setenv("KGTOOL_NEO4J_PAGE_CACHE", "90000g")
        with pytest.raises(KgtoolError, match=r"exceeds physical memory.*PAGE_CACHE") as refusal:
            server.start()
    assert "space" not in str(refusal.value)
    server.password_file.unlink()
    assert not json.loads(kgtool("db", "status", "--json").stdout)["running"]
    with socket.create_server(("127.0.0.1", port)):
        assert query("MATCH (m:Mine) RETURN count(m) AS n", home=home) == [{"n": 1}]
