"""The rules for hosts and addresses. Nothing here resolves a name or connects."""

import ipaddress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocrew_guard.sandbox import addresses, proxy
from ocrew_guard.sandbox.addresses import Target
from ocrew_guard.sandbox.confinement import Network

PUBLIC, PRIVATE = "192.0.2.10", "10.1.2.3"


@pytest.fixture
def names(monkeypatch):
    """The answers of a stand-in resolver. Each name answers once."""
    answers = {}
    monkeypatch.setattr(proxy, "resolve", answers.pop)
    monkeypatch.setattr(proxy, "is_this_machine", lambda address: address == "192.0.2.99")
    return answers


def test_private_addresses_are_known_in_every_spelling():
    private = "127.0.0.2 0.0.0.0 10.0.0.1 172.31.0.1 192.168.1.1 169.254.0.7 100.64.0.1 224.0.0.1"
    private += " :: ::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    public = "192.0.2.1 172.32.0.1 198.18.0.1 2001:db8::1 ::ffff:192.0.2.1 64:ff9b::c000:201"

    assert [address for address in private.split() if not addresses.is_private(address)] == []
    assert [address for address in public.split() if addresses.is_private(address)] == []


@given(st.ip_addresses(v=4))
def test_an_ipv4_address_inside_an_ipv6_one_is_judged_as_itself(address):
    wrapped = [
        f"::ffff:{address}",
        f"64:ff9b::{address}",
        ipaddress.ip_address(0x2002 << 112 | int(address) << 80),
    ]
    assert {addresses.is_private(str(each)) for each in wrapped} == {addresses.is_private(str(address))}


@pytest.mark.parametrize(
    ("target", "pattern", "listed"),
    [
        ("Docs.Example.TEST.:443", "docs.example.test", True),
        ("a.b.example.test:443", "*.example.test", True),
        ("example.test:443", "*.example.test", False),
        ("badexample.test:443", "*.example.test", False),
        ("example.test.other.test:443", "example.test", False),
        ("example.test:22", "example.test:443", False),
        ("[2001:DB8:0::1]:443", "2001:db8::1", True),
        ("[2001:db8::1]:443", "[2001:db8::1]:80", False),
        ("example.test:443", "https://example.test/", False),
    ],
)
def test_host_patterns(target, pattern, listed):
    assert addresses.is_listed(addresses.parse(target), [pattern]) is listed


def test_only_the_public_answers_of_a_name_are_used(names):
    names.update({"mixed.test": [PRIVATE, PUBLIC], "inner.test": [PRIVATE], "self.test": ["192.0.2.99"]})

    assert proxy.open_addresses(Network(), Target("mixed.test", 443)) == [PUBLIC]
    for host in ("inner.test", "self.test"):
        with pytest.raises(proxy.Closed, match="private"):
            proxy.open_addresses(Network(), Target(host, 443))


def test_a_name_that_is_not_listed_is_not_even_looked_up(names):
    with pytest.raises(proxy.Closed, match="public hosts"):
        proxy.open_addresses(Network(public_hosts=("pypi.test",)), Target("data.leak.test", 443))


def test_a_mirror_may_be_private_but_does_not_widen_the_owners_list(names):
    names.update({"inner.test": [PRIVATE], "outer.test": [PUBLIC], "db.test": [PRIVATE]})
    network = Network(public_hosts=(), mirrors=("inner.test:443", "outer.test:443"), hosts=("db.test",))

    assert proxy.open_addresses(network, Target("inner.test", 443)) == [PRIVATE]
    assert proxy.open_addresses(network, Target("db.test", 5432)) == [PRIVATE]
    for target in (Target("outer.test", 443), Target("inner.test", 22)):
        with pytest.raises(proxy.Closed):
            proxy.open_addresses(network, target)
