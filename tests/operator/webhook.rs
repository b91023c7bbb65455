//! The receiving end of Alertmanager's webhook.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

use crate::chart::get_array;

pub struct Webhook {
    pub url: String,
    /// The latest notification of each alert, by its labels.
    alerts: Arc<Mutex<BTreeMap<String, Value>>>,
}

impl Webhook {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let webhook = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            alerts: Arc::default(),
        };
        let alerts = webhook.alerts.clone();
        thread::spawn(move || {
            for notification in listener
                .incoming()
                .filter_map(|stream| receive_notification(stream.ok()?))
            {
                let received = get_array(&notification["alerts"]).iter();
                alerts
                    .lock()
                    .unwrap()
                    .extend(received.map(|alert| (alert["labels"].to_string(), alert.clone())));
            }
        });
        webhook
    }

    pub fn list_alerts(&self) -> Vec<Value> {
        self.alerts.lock().unwrap().values().cloned().collect()
    }
}

fn receive_notification(mut stream: TcpStream) -> Option<Value> {
    let mut reader = BufReader::new(&stream);
    let head: Vec<_> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok())?;
    let body = serde_json::from_reader(reader.take(length)).ok()?;
    stream
        .write_all(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
        .ok()?;
    Some(body)
}
