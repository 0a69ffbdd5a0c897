use std::fs::File;
use std::net::{TcpListener, UdpSocket};

/// A loopback port, free for TCP and UDP, that stays this test's own even while no server is bound to it.
pub struct Port {
    pub number: u16,
    _lock: File,
}

impl Port {
    pub fn reserve() -> Port {
        let locks = std::env::temp_dir().join(format!("rollcall-test-ports-{}", rustix::process::getuid().as_raw()));
        std::fs::create_dir_all(&locks).unwrap();
        loop {
            // Below the range from which the system picks ports for clients.
            let number = rand::random_range(24_000..26_000);
            let lock = File::create(locks.join(number.to_string())).unwrap();
            let address = ("127.0.0.1", number);
            if lock.try_lock().is_ok() && UdpSocket::bind(address).is_ok() && TcpListener::bind(address).is_ok() {
                return Port { number, _lock: lock };
            }
        }
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.number)
    }
}
