//! An HTTP CONNECT and SOCKS5 proxy on loopback. It connects every request to one API server.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{mem, thread};

use base64::prelude::{BASE64_STANDARD, Engine};

const SOCKS_VERSION: u8 = 5;

#[derive(Debug, Default)]
pub struct Traffic {
    /// For each connection, its `USER:PASSWORD`, or an empty string.
    pub credentials: Vec<String>,
    pub downloaded_bytes: usize,
}

/// Its threads last as long as the test process.
pub struct Tunnel {
    pub address: SocketAddr,
    traffic: Arc<Mutex<Traffic>>,
}

impl Tunnel {
    pub fn start(server_port: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let tunnel = Self {
            address: listener.local_addr().unwrap(),
            traffic: Arc::default(),
        };
        let server: SocketAddr = format!("127.0.0.1:{server_port}").parse().unwrap();
        let traffic = tunnel.traffic.clone();
        thread::spawn(move || {
            for client in listener.incoming().map_while(Result::ok) {
                let traffic = traffic.clone();
                thread::spawn(move || serve_connection(&client, server, &traffic));
            }
        });
        tunnel
    }

    /// The traffic since the last call.
    pub fn take_traffic(&self) -> Traffic {
        mem::take(&mut self.traffic.lock().unwrap())
    }
}

fn serve_connection(
    mut client: &TcpStream,
    server: SocketAddr,
    traffic: &Mutex<Traffic>,
) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    let (credentials, success): (_, &[u8]) = if reader.fill_buf()?.starts_with(&[SOCKS_VERSION]) {
        (
            read_socks_request(&mut reader, client)?,
            &[SOCKS_VERSION, 0, 0, 1, 0, 0, 0, 0, 0, 0],
        )
    } else {
        (
            read_connect_request(&mut reader),
            b"HTTP/1.1 200 OK\r\n\r\n",
        )
    };
    traffic.lock().unwrap().credentials.push(credentials);
    let mut server = &TcpStream::connect(server)?;
    client.write_all(success)?;
    thread::scope(|scope| {
        scope.spawn(move || {
            let _ = io::copy(&mut reader, &mut { server });
            server.shutdown(Shutdown::Both)
        });
        let mut buffer = [0; 16384];
        while let length @ 1.. = server.read(&mut buffer)? {
            traffic.lock().unwrap().downloaded_bytes += length;
            client.write_all(&buffer[..length])?;
        }
        Ok(())
    })
}

fn read_connect_request(reader: &mut impl BufRead) -> String {
    let lines = reader
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty());
    let decoded =
        lines.filter_map(|line| BASE64_STANDARD.decode(line.split_once(": Basic ")?.1).ok());
    String::from_utf8(decoded.flatten().collect()).unwrap()
}

/// RFC 1928, with the user name and password of RFC 1929, for a destination that is a domain name.
fn read_socks_request(reader: &mut impl Read, mut client: &TcpStream) -> io::Result<String> {
    let mut read_field = |skipped_length: usize| {
        let mut prefix = vec![0; skipped_length + 1];
        reader.read_exact(&mut prefix)?;
        let mut field = vec![0; prefix[skipped_length].into()];
        reader
            .read_exact(&mut field)
            .map(|()| String::from_utf8_lossy_owned(field))
    };
    let _methods = read_field(1)?;
    client.write_all(&[SOCKS_VERSION, 2])?;
    let credentials = format!("{}:{}", read_field(1)?, read_field(0)?);
    client.write_all(&[1, 0])?;
    let _domain = read_field(4)?;
    reader.read_exact(&mut [0; 2])?;
    Ok(credentials)
}
