"""Checking the resolver and the DNS lists by the daemon's metrics, without asking DNS."""

from collections.abc import Iterator

from prometheus_client.samples import Sample

from baleen_trainer.admin.doctor.findings import Finding, ok, problem, warning

UNKNOWN_SHARE = 0.2
ENOUGH_CHECKS = 20


def check(samples: list[Sample]) -> Iterator[Finding]:
    for sample in samples:
        if sample.name == "baleen_dns_resolver_up":
            yield ok("the resolver answers") if sample.value else _resolver_down()
        elif sample.name == "baleen_dns_list_up":
            zone = sample.labels["list"]
            yield ok(f"the list {zone} passes its test points") if sample.value else _down(zone)
    results = {
        sample.labels["result"]: sample.value
        for sample in samples
        if sample.name == "baleen_authentication_total" and sample.labels["method"] == "dmarc"
    }
    total, unknown = sum(results.values()), results.get("temperror", 0)
    if total >= ENOUGH_CHECKS and unknown > UNKNOWN_SHARE * total:
        yield warning(
            f"DNS was too slow or failed for {unknown:.0f} of {total:.0f} messages since the start",
            "see that the resolver reaches the internet, or raise `dns.timeout`",
        )


def _resolver_down() -> Finding:
    return problem(
        "the resolver is silent, can't reach the internet or gives false answers, so senders "
        "aren't verified",
        "name a working one in `dns.servers` or /etc/resolv.conf, such as unbound on this host",
    )


def _down(zone: str) -> Finding:
    return problem(
        f"the list {zone} refuses us or fails its test points, so it is left alone",
        "most lists refuse public resolvers and heavy use: run your own resolver, check the "
        "list's terms and its name, or take it out of `dns.lists`",
    )
