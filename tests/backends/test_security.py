"""TLS and logins, against real servers, through the worker, the client and the commands."""

import json

import pytest
import trustme

from normfusion.local import servers
from normfusion.local.process import HOST, free_port
from tests.faults.topologies import Servers
from tests.support.events import said
from tests.support.pipeline import Pipeline, json_lines

JAAS = "org.apache.kafka.common.security.{} required {};"
# The rule that docs/operations.md gives.
ACL = "~normfusion:* +@read +@write +@transaction +@scripting +@connection -@dangerous +info"
ACL += " +cluster|slots +cluster|shards"


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secure")
    ca, authority, own = folder / "ca.pem", trustme.CA(), Servers(folder)
    authority.cert_pem.write_to_path(ca)
    issued = authority.issue_cert(HOST, key_type=trustme.KeyType.RSA)
    issued.cert_chain_pems[0].write_to_path(cert := folder / "cert.pem")
    key = folder / "key.pem"
    key.write_bytes(_pkcs8(issued.private_key_pem.bytes()))
    (folder / "both.pem").write_bytes(key.read_bytes() + cert.read_bytes())

    ports = {name: free_port() for name in ("PLAINTEXT", "CONTROLLER", "SSL", "SASL_SSL", "redis")}
    properties = {
        "listeners": ",".join(f"{name}://{HOST}:{port}" for name, port in ports.items() if name.isupper()),
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "both.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": ca,
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": JAAS.format("plain.PlainLoginModule", 'user_me="hunter2"'),
    }
    users = []
    for bits in 256, 512:
        properties[f"listener.name.sasl_ssl.scram-sha-{bits}.sasl.jaas.config"] = JAAS.format(
            "scram.ScramLoginModule", ""
        )
        users += ["--add-scram", f"SCRAM-SHA-{bits}=[name=me,password=hunter2]"]
    tls = {"tls-cert-file": cert, "tls-key-file": key, "tls-ca-cert-file": ca, "tls-auth-clients": "no"}
    try:
        own.started(servers.kafka(folder / "kafka", ports["PLAINTEXT"], ports["CONTROLLER"], properties, users))
        flags = [str(each) for name, value in tls.items() for each in (f"--{name}", value)]
        flags += ["--tls-port", str(ports["redis"]), "--requirepass", "admin", "--user", "me", "on", ">hun/ter2"]
        own.redis(*flags, *ACL.split())
        lines = ["port 0", "tls-port PORT", "tls-replication yes", *(f"{name} {value}" for name, value in tls.items())]
        ports["sentinel"] = own.sentinel(ports["redis"], *lines, "sentinel auth-pass main admin", "requirepass watch")
        yield ports, {"ca": ca, "cert": cert, "key": key}
    finally:
        own.close()


def _pkcs8(pem):
    from cryptography.hazmat.primitives import serialization as s

    return s.load_pem_private_key(pem, None).private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, s.NoEncryption())


@pytest.fixture
def locked(secure, tmp_path):
    ports, files = secure
    url = f"rediss://me:hun%2Fter2@{HOST}:{ports['redis']}?ssl_ca_certs={files['ca']}"
    login = {"kafka_ca": files["ca"], "kafka_username": "me", "kafka_password": "hunter2"}
    pipeline = Pipeline(f"{HOST}:{ports['SASL_SSL']}", url, tmp_path, policy="latest", **login)
    yield pipeline
    pipeline.close()


@pytest.mark.parametrize("way", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "certificate and sentinel"])
def test_worker_client_and_commands(locked, secure, way):
    ports, files = secure
    if way.isupper():
        locked.settings["kafka_sasl"] = way
    else:
        query = f"ssl_ca_certs={files['ca']}&sentinel_password=watch"
        locked.settings |= {"kafka": f"{HOST}:{ports['SSL']}", "kafka_username": None}
        locked.settings |= {"kafka_cert": files["cert"], "kafka_key": files["key"]}
        locked.settings["redis"] = f"rediss+sentinel://me:hun%2Fter2@{HOST}:{ports['sentinel']}/main?{query}"
    worker = locked.start_worker()
    with locked.blocking_client() as client, client.subscribe() as flips:
        client.send(said(), wait=True)
        assert next(flips).status == "omissible" and client.get("flarps", "wearing shoes").count == 1
        assert "ter2" not in repr(client.client.settings)
    assert locked.run("send", "-", "--wait", input=json.dumps(said("e2", speaker="sam"))).returncode == 0
    assert json_lines(locked.run("query", "flarps", "--json").stdout)[0]["count"] == 2
    assert len(json_lines(locked.run("watch", "--from-beginning", "--limit", 1, "--json").stdout)) == 1
    with locked.blocking_client() as client:  # the same rights are enough for every kind of write
        client.configure(doubt=0.2)
        assert client.erase("sam").now == client.drop("flarps").testimonies == 1
    status = locked.run("status")
    assert status.returncode == 0 and "ter2" not in status.stdout + worker.output()


def test_what_is_wrong_is_named(locked, secure):
    url, elsewhere = locked.settings["redis"], locked.settings["kafka"].replace(HOST, "localhost")
    for command, change, complaint in [
        ("send", {"kafka_ca": None}, "certificate cannot be verified"),
        ("send", {"kafka": elsewhere}, "mismatch"),
        ("send", {"kafka_password": "wrong"}, "refused the login"),
        ("send", {"kafka_tls": False}, "NORMFUSION_KAFKA_TLS"),
        ("query", {"redis": url.partition("?")[0]}, "certificate that cannot be verified"),
        ("query", {"redis": url.replace(HOST, "localhost")}, "certificate that cannot be verified"),
        ("query", {"redis": url.replace("me:hun", "me:wrong")}, "refused the login"),
        ("query", {"redis": url.replace("me:hun%2Fter2@", "")}, "refused the login"),
        ("query", {"redis": url.replace("%2F", "/")}, "%-encoded"),
    ]:
        done = locked.run(command, "-", input=json.dumps(said()), **change)
        (line,) = done.stderr.splitlines()
        assert done.returncode == 1 and complaint in line and "ter2" not in line and "wrong" not in line, change
