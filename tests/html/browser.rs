//! Headless Chromium, driven through chromedriver on loopback.

use std::{fs, os::unix::fs::MetadataExt};

use serde_json::{Value, json};
use tempfile::TempDir;
use testbed::{Process, find_program, http_get, reserve_port};

const CHROMIUM_FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1280,1000",
];
/// The key of an element's id in the WebDriver protocol.
const ELEMENT_KEY: &str = "element-6066-11e4-a52e-4f735466cecf";

pub struct Browser {
    agent: ureq::Agent,
    /// The session's URL, once there is one.
    url: String,
    _driver: Process,
    directory: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let (directory, port) = (TempDir::new().unwrap(), reserve_port());
        let url = format!("http://127.0.0.1:{port}");
        let mut driver = Process::spawn(find_program("chromedriver").arg(format!("--port={port}")));
        driver.wait_until("chromedriver listens", |_| {
            http_get(&format!("{url}/status")).is_ok()
        });

        let mut flags = CHROMIUM_FLAGS.map(String::from).to_vec();
        flags.push(format!(
            "--user-data-dir={}",
            directory.path().join("profile").display()
        ));
        // Chromium refuses to start its sandbox as root.
        let is_root = directory.path().metadata().unwrap().uid() == 0;
        flags.extend(is_root.then(|| "--no-sandbox".into()));
        let options =
            json!({"binary": find_program("chromium").get_program().to_str(), "args": flags});
        let capabilities =
            json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}});

        let agent = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .build()
            .new_agent();
        let mut browser = Self {
            agent,
            url: format!("{url}/session"),
            _driver: driver,
            directory,
        };
        let session =
            browser.send_command("", json!({"capabilities": {"alwaysMatch": capabilities}}));
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    pub fn open_page(&self, html: &str) {
        let path = self.directory.path().join("report.html");
        fs::write(&path, html).unwrap();
        self.send_command("/url", json!({"url": format!("file://{}", path.display())}));
    }

    pub fn click_element(&self, selector: &str) {
        self.send_element_command(selector, "click", json!({}));
    }

    pub fn send_keys(&self, selector: &str, text: &str) {
        self.send_element_command(selector, "value", json!({"text": text}));
    }

    pub fn evaluate_expression(&self, expression: &str) -> Value {
        self.send_command(
            "/execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// The rendered text of each matching element, with each run of whitespace as one space.
    pub fn list_texts(&self, selector: &str) -> Vec<String> {
        let expression = format!(
            r"[...document.querySelectorAll({})].map(element => element.innerText.replace(/\s+/g, ' ').trim())",
            json!(selector)
        );
        serde_json::from_value(self.evaluate_expression(&expression)).unwrap()
    }

    /// Sets the CSS media type, and `prefers-color-scheme`.
    pub fn emulate_media(&self, media: &str, color_scheme: &str) {
        let params = json!({"media": media, "features": [{"name": "prefers-color-scheme", "value": color_scheme}]});
        self.send_command(
            "/goog/cdp/execute",
            json!({"cmd": "Emulation.setEmulatedMedia", "params": params}),
        );
    }

    /// The console's messages since the last call. They include exceptions and policy violations.
    pub fn take_console_messages(&self) -> Value {
        self.send_command("/se/log", json!({"type": "browser"}))
    }

    fn send_element_command(&self, selector: &str, command: &str, body: Value) {
        let element = self.send_command(
            "/element",
            json!({"using": "css selector", "value": selector}),
        );
        self.send_command(
            &format!(
                "/element/{}/{command}",
                element[ELEMENT_KEY].as_str().unwrap()
            ),
            body,
        );
    }

    fn send_command(&self, path: &str, body: Value) -> Value {
        let mut response = self
            .agent
            .post(format!("{}{path}", self.url))
            .send(body.to_string())
            .unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        assert!(response.status().is_success(), "{path} {body}: {text}");
        serde_json::from_str::<Value>(&text).unwrap()["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Ending the session stops Chromium. A failure here must not hide the test's own.
        let _ = self.agent.delete(&self.url).call();
    }
}
