"""A private OpenDKIM that verifies mail, and signs some for it to verify.

It reads public keys from a file, so it never asks DNS.
"""

import subprocess
from collections.abc import Sequence

from baleen_trainer.admin.doctor.milter_client import MilterClient
from rigs import packages
from rigs.mta import HOSTNAME
from rigs.server import LOOPBACK, PATIENCE, Server, accepts

SELECTOR = "test"
COMMON = f"Background no\nSyslog no\nUMask 0\nRequireSafeKeys no\nNameservers {LOOPBACK}\n"


class OpenDkim(Server):
    """Verifies for any of `domains`, and writes Authentication-Results under `authserv_id`.

    `settings` is extra text for the verifier's opendkim.conf. `keys` are the TXT records.
    """

    def __init__(
        self,
        domains: Sequence[str] = ("example.org",),
        authserv_id: str = HOSTNAME,
        settings: str = "",
    ) -> None:
        self.tree = packages.find("opendkim")
        self.domains = domains
        self.authserv_id = authserv_id
        self.settings = settings

    @property
    def socket(self) -> str:
        """The verifier's socket, for Postfix or Sendmail."""
        return f"unix:{self.directory}/verify.sock"

    @property
    def private_key(self) -> bytes:
        return (self.directory / "key.pem").read_bytes()

    def sign(self, raw: bytes) -> bytes:
        """Return the message signed by the domain in its From, which must be one of `domains`."""
        signer = f"unix:{self.directory}/sign.sock"
        with MilterClient(signer, client_address=LOOPBACK, timeout=PATIENCE) as client:
            signature = client.scan(raw).header("DKIM-Signature")
        if signature is None:
            raise ValueError(f"the message's From is in none of {self.domains}")
        return b"DKIM-Signature: %b\n%b" % (signature.strip().encode(), raw)

    def _start(self) -> None:
        key, records = self.directory / "key.pem", self.directory / "records"
        openssl = [self.tree.program("openssl")]
        subprocess.run([*openssl, "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        pem = subprocess.check_output([*openssl, "pkey", "-pubout", "-in", key], text=True)
        public = "".join(pem.splitlines()[1:-1])
        self.keys = {
            f"{SELECTOR}._domainkey.{name}": f"v=DKIM1; p={public}" for name in self.domains
        }
        records.write_text("".join(f"{name} {text}\n" for name, text in self.keys.items()))
        self._serve(
            "sign",
            f"Mode s\nDomain {','.join(self.domains)}\nSelector {SELECTOR}\nKeyFile {key}\n"
            "Canonicalization relaxed/simple",
        )
        self._serve(
            "verify",
            f"Mode v\nAuthservID {self.authserv_id}\nTestPublicKeys {records}\n{self.settings}",
        )

    def _serve(self, name: str, settings: str) -> None:
        config, path = self.directory / f"{name}.conf", self.directory / f"{name}.sock"
        config.write_text(f"{COMMON}Socket local:{path}\n{settings}\n")
        self.spawn([self.tree.program("opendkim"), "-f", "-x", config], self.tree.environment())
        self.wait_for(lambda: accepts(path), f"it listened on {path.name}")

    def stop(self) -> None:
        for process in self.processes:
            process.kill()  # libmilter takes five seconds to heed SIGTERM.
        super().stop()
