//! Drives a headless Chromium through its DevTools pipe, with real mouse and key events.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(120);

/// The pipe is descriptors 3 and 4. Chromium refuses to run as root with its sandbox on.
const START: &str = r#"[ "$(id -u)" != 0 ] || set -- --no-sandbox "$@"
exec "${CHROMIUM:-chromium}" "$@" 3<&0 4>&1 </dev/null >/dev/null"#;

const FLAGS: [&str; 9] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
];

/// A position in the window.
pub type Point = (f64, f64);

/// One tab. Any error, console message, dialog or request of a document fails the test.
pub struct Browser {
    process: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    calls: u64,
    url: String,
    is_loaded: bool,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let profile = TempDir::new().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", START, "sh"]).args(FLAGS).arg(format!("--user-data-dir={}", profile.path().display()));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (pipe, (sender, messages)) = (BufReader::new(process.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            let mut messages = pipe.split(0).map_while(|message| serde_json::from_slice(&message.ok()?).ok());
            messages.try_for_each(|message| sender.send(message))
        });
        let (session, url) = Default::default();
        let mut browser = Self { process, messages, session, calls: 0, url, is_loaded: false, _profile: profile };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let mut attached = browser.call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }));
        browser.session = Some(attached["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        let window = json!({ "width": 1300, "height": 900, "deviceScaleFactor": 1, "mobile": false });
        browser.call("Emulation.setDeviceMetricsOverride", window);
        browser.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        browser
    }

    fn receive(&mut self) -> Value {
        let message = self.messages.recv_timeout(PATIENCE).expect("Chromium is missing or stuck; use ./run-tests");
        match message["method"].as_str().unwrap_or_default() {
            "Page.loadEventFired" => self.is_loaded = true,
            "Network.requestWillBeSent" => {
                let url = message["params"]["request"]["url"].as_str().unwrap();
                assert!(url == self.url || url.starts_with("data:"), "{} requested {url}", self.url);
            }
            "Runtime.exceptionThrown"
            | "Runtime.consoleAPICalled"
            | "Log.entryAdded"
            | "Page.javascriptDialogOpening" => {
                panic!("{}: {message}", self.url)
            }
            _ => {}
        }
        message
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut request = json!({ "id": self.calls, "method": method, "params": parameters });
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        let pipe = self.process.stdin.as_mut().unwrap();
        pipe.write_all(format!("{request}\0").as_bytes()).expect("Chromium is missing; use ./run-tests");
        loop {
            let mut message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
        }
    }

    /// Opens a file, and waits until its flame graph is drawn.
    pub fn open(&mut self, path: &Path) {
        (self.url, self.is_loaded) = (format!("file://{}", path.display()), false);
        self.call("Page.navigate", json!({ "url": self.url }));
        while !self.is_loaded {
            self.receive();
        }
        self.eval(
            "(async () => {
                const nextFrame = () => new Promise(requestAnimationFrame);
                while (!document.querySelector('.flame-sheet')?.offsetHeight) await nextFrame();
                await nextFrame().then(nextFrame);
            })()",
        );
    }

    /// The value of a JavaScript expression.
    #[track_caller]
    pub fn eval(&mut self, expression: &str) -> Value {
        let parameters = json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        let mut outcome = self.call("Runtime.evaluate", parameters);
        assert!(outcome["exceptionDetails"].is_null(), "{expression}: {outcome}");
        outcome["result"]["value"].take()
    }

    /// The text of the first element that matches, as the user sees it, with single spaces.
    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        let text = self.eval(&format!("document.querySelector({}).innerText", json!(selector)));
        text.as_str().unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// The cells of the table rows that match.
    #[track_caller]
    pub fn rows(&mut self, selector: &str) -> Vec<Vec<String>> {
        let cells = "(row) => [...row.cells].map((cell) => cell.textContent)";
        let rows = self.eval(&format!("[...document.querySelectorAll({})].map({cells})", json!(selector)));
        serde_json::from_value(rows).unwrap()
    }

    /// Left, top, width and height of the first element that matches and holds `text`.
    #[track_caller]
    pub fn place(&mut self, selector: &str, text: &str) -> [f64; 4] {
        let (selector, text) = (json!(selector), json!(text));
        let place = self.eval(&format!(
            "(() => {{
                const element = [...document.querySelectorAll({selector})].find((e) => e.textContent.includes({text}));
                element.scrollIntoView({{ block: 'nearest' }});
                const {{ x, y, width, height }} = element.getBoundingClientRect();
                return [x, y, width, height];
            }})()"
        ));
        serde_json::from_value(place).unwrap()
    }

    /// The middle of the same.
    #[track_caller]
    pub fn middle(&mut self, selector: &str, text: &str) -> Point {
        let [x, y, width, height] = self.place(selector, text);
        (x + width / 2.0, y + height / 2.0)
    }

    fn mouse(&mut self, kind: &str, (x, y): Point, button: &str) {
        self.call(
            "Input.dispatchMouseEvent",
            json!({ "type": kind, "x": x, "y": y, "button": button, "clickCount": 1 }),
        );
    }

    /// The tooltip's text with the pointer at `point`.
    pub fn tooltip_at(&mut self, point: Point) -> String {
        self.mouse("mouseMoved", point, "none");
        self.text(".tooltip")
    }

    pub fn drag(&mut self, from: Point, to: Point) {
        self.mouse("mouseMoved", from, "none");
        self.mouse("mousePressed", from, "left");
        self.mouse("mouseMoved", to, "left");
        self.mouse("mouseReleased", to, "left");
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        let point = self.middle(selector, text);
        self.drag(point, point);
    }

    /// Presses a key by its name, such as `ArrowUp` or `Control+f`.
    pub fn press(&mut self, key: &str) {
        let (key, modifiers) = key.strip_prefix("Control+").map_or((key, 0), |key| (key, 2));
        let codes = [("Tab", 9), ("Enter", 13), ("Escape", 27), ("ArrowDown", 40)];
        let code = codes.iter().find(|(name, _)| *name == key).map_or(0, |(_, code)| *code);
        for kind in ["rawKeyDown", "keyUp"] {
            let event = json!({ "type": kind, "key": key, "modifiers": modifiers, "windowsVirtualKeyCode": code });
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    /// Searches as a user does, and gives the text beside the search box.
    pub fn search(&mut self, query: &str) -> String {
        self.press("Control+f");
        self.call("Input.insertText", json!({ "text": query }));
        self.text(".matched")
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium ends when its pipe closes, and `wait` closes that.
        let _ = self.process.wait();
    }
}
