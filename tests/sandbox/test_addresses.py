"""The function that decides which addresses are public. Nothing here connects."""

from ipaddress import ip_address, ip_network

import pytest

from wipline.runtime.sandbox.addresses import Address, is_public, own_networks

NOT_PUBLIC = (
    *("127.0.0.1", "127.8.8.8", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1"),
    *("169.254.169.254", "169.254.170.2", "100.100.100.200", "168.63.129.16", "192.0.0.192"),
    *("224.0.0.1", "255.255.255.255", "198.18.0.1"),
    *("::", "::1", "fe80::1", "fe80::1%eth0", "fec0::1", "fd00:ec2::254", "ff02::1", "ff0e::1"),
    *("::ffff:127.0.0.1", "::ffff:169.254.169.254", "::127.0.0.1", "64:ff9b::10.0.0.1", "64:ff9b:1::1"),
    *("2002:a00:1::1", "2001:0:4136:e378:8000:63bf:3fff:fdd2"),
)


@pytest.mark.parametrize("address", NOT_PUBLIC)
def test_private_and_metadata_addresses_are_not_public(address):
    assert not is_public(address, ())


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::93.184.216.34"])
def test_a_public_address_is_public_unless_the_host_is_on_its_network(address):
    own = [ip_network("93.184.216.0/24"), ip_network("2606:2800:220:1::/64")]

    assert is_public(address, ())
    assert not is_public(address, own)


def test_the_hosts_own_networks_include_its_loopback():
    assert any(ip_address("127.0.0.2") in network for network in own_networks())


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://Models.Example.com./v1", "models.example.com:443"),
        (" http://user:secret@localhost:11434/v1 ", "localhost:11434"),
        ("//[::1]:5432", "[::1]:5432"),
        ("postgres://localhost/shop", "None"),
        ("http://localhost:port", "None"),
        ("", "None"),
    ],
)
def test_an_address_is_read_from_a_url(url, shown):
    assert str(Address.of_url(url)) == shown
