"""A throwaway authority, with a certificate for loopback servers and one for clients."""

from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization

from tests.harness.ports import LOOPBACK


class Certificates:
    """PEM files in `directory`. `server_bundle` holds the server's key and its certificate."""

    def __init__(self, directory, names=(LOOPBACK, "localhost")):
        directory = Path(directory)
        directory.mkdir(parents=True, exist_ok=True)
        authority = trustme.CA()
        self.ca = directory / "ca.pem"
        authority.cert_pem.write_to_path(self.ca)
        self.server_cert, self.server_key, self.server_bundle = _write(
            authority.issue_cert(*names), directory / "server"
        )
        self.client_cert, self.client_key, _ = _write(
            authority.issue_cert("client.test"), directory / "client"
        )


def _write(issued, stem):
    paths = cert, key, bundle = [stem.with_suffix(end) for end in (".crt", ".key", ".pem")]
    private = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
    # Java reads keys in PKCS #8 only.
    key.write_bytes(
        private.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
    )
    issued.cert_chain_pems[0].write_to_path(cert)
    bundle.write_bytes(key.read_bytes() + cert.read_bytes())
    return paths
