//! A headless Chromium, driven through its DevTools protocol.
//!
//! Keys, clicks and taps enter where a person's would, so focus, scrolling and history behave as
//! they do for a reader. The protocol is JSON messages that end in a zero byte, on the browser's
//! descriptors 3 and 4.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

const START: &str = r#"exec chromium "$@" 3<&0 4>&0 </dev/null"#;
const FLAGS: [&str; 9] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    // Back then loads the page again, as it does in most browsers for a file.
    "--disable-features=BackForwardCache",
];
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Chromium {
    process: Child,
    pipe: BufReader<UnixStream>,
    /// The one tab, once there is one.
    session: Option<Value>,
    calls: u64,
    /// Whether a page has finished loading since the last [`Self::load`] began.
    has_loaded: bool,
    _user_data: TempDir,
}

impl Chromium {
    pub(super) fn start() -> Self {
        let user_data = tempfile::tempdir().unwrap();
        let is_root = user_data.path().metadata().unwrap().uid() == 0;
        let (ours, theirs) = UnixStream::pair().unwrap();
        ours.set_read_timeout(Some(PATIENCE)).unwrap();

        let process = Command::new("sh")
            .args(["-c", START, "sh"])
            .args(FLAGS)
            .args(is_root.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", user_data.path().display()))
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut browser = Self {
            process,
            pipe: BufReader::new(ours),
            session: None,
            calls: 0,
            has_loaded: false,
            _user_data: user_data,
        };

        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        browser.call("Page.enable", json!({}));
        browser
    }

    /// Calls a method of the protocol, and returns its result.
    pub(super) fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params)
            .expect("`chromium` is on the PATH");
        loop {
            let mut message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
        }
    }

    /// Calls a method that loads a page, and waits for that page.
    pub(super) fn load(&mut self, method: &str, params: Value) {
        self.has_loaded = false;
        self.call(method, params);
        while !self.has_loaded {
            self.receive();
        }
    }

    fn send(&mut self, method: &str, params: Value) -> std::io::Result<()> {
        self.calls += 1;
        let mut message = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        let message = format!("{message}\0");
        self.pipe.get_mut().write_all(message.as_bytes())
    }

    fn receive(&mut self) -> Value {
        let mut bytes = Vec::new();
        let read = self.pipe.read_until(0, &mut bytes);
        assert!(
            bytes.pop() == Some(0),
            "no answer from `chromium`, which must be on the PATH: {read:?}"
        );

        let message: Value = serde_json::from_slice(&bytes).unwrap();
        self.has_loaded |= message["method"] == "Page.loadEventFired";
        message
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // Asked to close, it ends its own processes too, and leaves its folder free to remove.
        self.session = None;
        if self.send("Browser.close", json!({})).is_err() {
            self.process.kill().ok();
        }
        self.process.wait().ok();
    }
}
