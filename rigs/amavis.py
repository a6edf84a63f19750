"""A private Amavis, as a content filter between two of Postfix's loopback ports. It needs root.

Its spam scanner is a script that finds nothing, and it verifies no signature, so it asks no DNS.
"""

import shutil
from pathlib import Path

from rigs import packages
from rigs.mta import DOMAIN, HOSTNAME
from rigs.server import LOOPBACK, Server, accepts, free_port

ACCOUNT = "nobody"
SETTINGS = """\
use strict;
($daemon_user, $daemon_group) = ('{account}', 'nogroup');
($myhostname, $mydomain) = ('{hostname}', '{domain}');
@local_domains_acl = ('.{domain}');
$MYHOME = $TEMPBASE = $helpers_home = '{home}';
($pid_file, $lock_file) = ('{home}/pid', '{home}/lock');
($inet_socket_bind, $inet_socket_port, $max_servers) = ('{address}', {port}, 1);
$forward_method = $notify_method = 'smtp:[{address}]:{return_port}';
$enable_db = $enable_dkim_verification = $enable_dkim_signing = $do_syslog = 0;
$bypass_decode_parts = 1;
$final_bad_header_destiny = D_PASS;
@spam_scanners = (['blind', 'Amavis::SpamControl::ExtProg', '/bin/sh', ['-c', 'cat >/dev/null']]);
@bypass_virus_checks_maps = (1);
{settings}
1;
"""


class Amavis(Server):
    """It hands mail back on `return_port`. `settings` is extra Perl for its configuration."""

    def __init__(self, settings: str = "") -> None:
        self.tree = packages.find("amavis", root=True)
        self.port, self.return_port = free_port(), free_port()
        self.settings = settings

    @property
    def config(self) -> Path:
        return self.directory / "amavisd.conf"

    def _start(self) -> None:
        home = self.directory / "home"
        home.mkdir()
        shutil.chown(home, ACCOUNT)
        names = {"account": ACCOUNT, "hostname": HOSTNAME, "domain": DOMAIN, "home": home}
        ports = {"address": LOOPBACK, "port": self.port, "return_port": self.return_port}
        self.config.write_text(SETTINGS.format(**names, **ports, settings=self.settings))
        command = self.tree.overlaid("/usr/sbin/amavisd", "-c", self.config, "foreground")
        self.spawn(command, self.tree.environment())
        self.wait_for(lambda: accepts(self.port), "it listened")
