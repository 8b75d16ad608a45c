"""A service with no key, called by other users of its machine and through a real nginx."""

import os
import shutil
import socket
import stat
import subprocess
from contextlib import contextmanager, suppress

import httpx
import pytest

from relatrix.api import local_user, server
from relatrix.settings import Settings, StartupError
from tests.support.calls import ok, problem
from tests.support.processes import Server, free_port, wait_for

NOBODY = 65534
NGINX = """
daemon off;
user {user};
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass {upstream}; {more} }} }}
}}
"""

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


@pytest.fixture(scope="module")
def keyless(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("keyless") / "data", "--no-worker") as running:
        yield running


@contextmanager
def nginx(folder, upstream, user, more=""):
    """A client of an nginx whose workers run as this user."""
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        pytest.skip("no nginx")
    port = free_port()
    (folder / "nginx.conf").write_text(NGINX.format(user=user, port=port, upstream=upstream, more=more))

    def is_listening():
        assert process.poll() is None
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True
        return False

    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_for(is_listening)
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
                yield client
        finally:
            process.terminate()


def curl(url, user):
    command = ["curl", "--disable", "--silent", "--noproxy", "*", url]
    return subprocess.run(command, user=user, cwd="/", capture_output=True, text=True, check=True).stdout


@contextmanager
def socket_of(user, family=socket.AF_INET):
    """A socket belongs to the user who made it."""
    os.seteuid(user)
    try:
        made = socket.socket(family)
    finally:
        os.seteuid(0)
    with made:
        yield made


@needs_root
def test_another_user_is_refused_but_may_probe(keyless):
    assert '"items"' in curl(f"{keyless.url}/v1/graphs", user=0)
    for path in ("/v1/graphs", "/v1/graphs/g/query?subject=a&relation=r"):
        refusal = curl(keyless.url + path, user=NOBODY)
        assert '"foreign_user"' in refusal
        assert "RELATRIX_API_KEY" in refusal
    assert '"ok"' in curl(f"{keyless.url}/livez", user=NOBODY)
    assert stat.S_IMODE(keyless.data_dir.stat().st_mode) == 0o700


@needs_root
@pytest.mark.parametrize(
    ("user", "more", "codes"),
    [
        ("nobody nogroup", "", {"foreign_user", "forwarded_request"}),
        ("nobody nogroup", "proxy_http_version 1.1;", {"foreign_user"}),
        ("root", "proxy_http_version 1.0;", {"forwarded_request"}),  # the default before nginx 1.29.7
        ("root", "proxy_http_version 1.1; proxy_set_header X-Forwarded-Port 443;", {"forwarded_request"}),
    ],
)
def test_a_proxy_makes_nobody_an_admin(keyless, tmp_path, user, more, codes):
    with nginx(tmp_path, keyless.url, user, more) as proxied:
        for reply in (proxied.get("/v1/graphs"), proxied.post("/v1/keys", json={"scope": "admin"})):
            assert reply.status_code == 403
            assert reply.json()["code"] in codes
    assert ok(keyless.http.get("/v1/keys"))["items"] == []


@needs_root
def test_once_there_is_a_key_it_works_through_a_proxy(tmp_path, database_url):
    running = Server(tmp_path / "data", "--no-worker", database_url=database_url)
    with running, nginx(tmp_path, running.url, "nobody nogroup") as proxied:
        assert proxied.get("/v1/graphs").status_code == 403
        key = ok(running.http.post("/v1/keys", json={"scope": "read"}), 201)["key"]
        problem(proxied.get("/v1/graphs"), 401, "missing_key")
        ok(proxied.get("/v1/graphs", headers={"Authorization": f"Bearer {key}"}))


@needs_root
@pytest.mark.parametrize(
    ("listening", "dialled"), [("127.0.0.1", "127.0.0.1"), ("127.0.0.1", "::ffff:127.0.0.1"), ("::1", "::1")]
)
def test_the_owner_is_found_in_each_address_family_and_a_closed_socket_is_not_roots(listening, dialled):
    listening_family, dialled_family = (
        socket.AF_INET6 if ":" in one else socket.AF_INET for one in (listening, dialled)
    )
    with socket.create_server((listening, 0), family=listening_family) as listener:
        ours = listener.getsockname()[:2]
        with socket_of(NOBODY, dialled_family) as caller:
            caller.connect((dialled, ours[1]))
            accepted, theirs = listener.accept()
            assert local_user.find_owner(theirs[:2], ours) == NOBODY
            assert local_user.find_owner(caller.getsockname()[:2], caller.getpeername()[:2]) == NOBODY
        with accepted:
            assert local_user.find_owner(theirs[:2], ours) is None
        assert local_user.find_owner(ours, theirs[:2]) is None  # only the listener has that port now


def test_a_connection_is_looked_up_once_and_its_port_inherits_nothing(monkeypatch):
    owners = [os.geteuid(), os.geteuid() + 1]
    monkeypatch.setattr(local_user, "find_owner", lambda *_: owners.pop(0))
    own = local_user.OwnConnections()
    first, later = (("127.0.0.1", port) for port in (40_000, 40_000))
    assert [own.includes(client, ("127.0.0.1", 8000)) for client in (first, first, later)] == [True, True, False]


def test_where_owners_cannot_be_looked_up_a_key_is_required(monkeypatch):
    monkeypatch.delattr(socket, "AF_NETLINK")
    settings = Settings(port=free_port())
    with pytest.raises(StartupError, match="RELATRIX_API_KEY"):
        server._listen(settings, keyed=False)
    server._listen(settings, keyed=True).close()
