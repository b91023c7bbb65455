//! Clients of the controller's own port that are slow or idle.

use std::io::{Read, Write};
use std::net::TcpStream;

use testbed::{DEFAULT_TIMEOUT, NO_EVENT_DELAY, RecoveryFixture};

use crate::fixture::ProxyFixture;

#[test]
fn slow_and_idle_clients_block_neither_probes_nor_reconciliation() {
    let fixture = ProxyFixture::start();
    let controller = fixture
        .connect_through_proxy()
        .start_controller(NO_EVENT_DELAY);
    let pods = RecoveryFixture::seed(&fixture.api);
    let client = |sent: &str| {
        let mut stream = TcpStream::connect(&controller.address).unwrap();
        stream.write_all(sent.as_bytes()).unwrap();
        stream
    };
    let mut idle: Vec<_> = (0..100).map(|_| client("")).collect();
    let mut partial: Vec<_> = (0..100)
        .map(|_| client("GET /healthz HTTP/1.1\r\nhost: loc"))
        .collect();
    let _not_reading: Vec<_> = (0..20)
        .map(|_| client("GET /metrics HTTP/1.1\r\nhost: localhost\r\n\r\n"))
        .collect();

    assert_eq!(
        (controller.get("/healthz").0, controller.get("/readyz").0),
        (200, 200)
    );
    // The slow clients are still connected, so the probes did not wait for their timeout.
    partial[0].write_all(b"alhost\r\n\r\n").unwrap();
    let mut status = [0; 12];
    partial[0].read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");

    pods.apply_changes();
    fixture.assert_state_after_recovery(&controller);

    idle[0].set_read_timeout(Some(DEFAULT_TIMEOUT)).unwrap();
    idle[0]
        .read_to_end(&mut Vec::new())
        .expect("the server closes an idle connection");
}
