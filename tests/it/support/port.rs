//! Loopback ports that stay ours while their server is down.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};

/// Below the range that the kernel gives to outgoing connections, even with the 10,000 that a Cluster node adds
/// for its bus.
const RANGE: std::ops::Range<u16> = 10_000..20_000;

/// A free TCP port. Holding the UDP port of the same number keeps other tests, in any process, away from it.
pub struct Port(UdpSocket);

impl Port {
    pub fn claim() -> Self {
        let claimed = (0..1000).find_map(|_| {
            let address = (Ipv4Addr::LOCALHOST, rand::random_range(RANGE));
            let claim = UdpSocket::bind(address).ok()?;
            TcpListener::bind(address).ok().map(|_| Self(claim))
        });
        claimed.expect("no free loopback port")
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }

    pub fn number(&self) -> u16 {
        self.address().port()
    }
}
