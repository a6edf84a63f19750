"""Reading what `doveconf -n` says, in Dovecot 2.3 and 2.4.

A `Config` has each value under its sections and its name, such as ("service pop3", "executable").
"""

import re

Config = dict[tuple[str, ...], str]


def parse(doveconf: str) -> Config:
    config: Config = {}
    sections: list[str] = []
    for line in map(str.strip, doveconf.splitlines()):
        if match := re.fullmatch(r"([^\s#]+) =\s*(.*)", line):
            config[(*sections, match[1])] = match[2].strip('"')
        elif line.endswith("{"):
            sections.append(line[:-1].strip())
            config.setdefault(tuple(sections), "")  # An empty section may matter too.
        elif line == "}":
            sections.pop()
    return config


def serves_pop3(config: Config) -> bool:
    if any(key[0] == "protocols" and key[1:] for key in config):
        return config.get(("protocols", "pop3")) == "yes"
    return "pop3" in config.get(("protocols",), "pop3").split()  # 2.3 serves it unless told not to.


def pop3_post_login(config: Config) -> dict[str, str] | None:
    """The settings of the service that runs scripts after a POP3 login, if there is one.

    They are empty if that service can't be told from others.
    """
    _, *arguments = config.get(("service pop3", "executable"), "pop3").split()
    if not arguments or arguments[-1].startswith("-"):
        return None
    # 2.3 doesn't show a listener that has no settings. Then the service's name, or its being the
    # only one of its kind, must tell.
    socket = arguments[-1]
    runners = [key[0] for key, value in config.items() if "script-login " in value]
    listening = [one for one in runners if (one, f"unix_listener {socket}") in config]
    found = listening or [one for one in runners if one == f"service {socket}"] or runners
    return {key[1]: value for key, value in config.items() if [key[0]] == found and len(key) == 2}
