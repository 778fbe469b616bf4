//! Someone who reads a report: what they can do to the page, and what they can see on it.

use std::fmt::Debug;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::chromium::Chromium;
use crate::sandbox::Sandbox;

/// A phone, half of a laptop's screen, and a desktop's.
const WIDTHS: [u32; 3] = [390, 950, 1400];
const HEIGHT: u32 = 850;
const THEMES: [&str; 2] = ["light", "dark"];

/// The middle of an element. Any other place is also given in fractions of its width and height.
pub(super) const MIDDLE: [f64; 2] = [0.5, 0.5];

/// Has `read` use the report of a profile at each width and in each theme. Whatever it does, the
/// page must be sound both before and after.
pub(super) fn in_every_window(profile_json: &str, read: impl Fn(&mut Reader)) {
    let sandbox = Sandbox::new();
    sandbox.write("<b>.json", profile_json);
    sandbox.run("report '<b>.json' -o report.html");
    let address = format!("file://{}", sandbox.path("report.html").display());

    let mut reader = Reader::new();
    for width in WIDTHS {
        for theme in THEMES {
            println!("at {width} px, {theme}");
            reader.set_window(width, theme);
            reader.visit(&address);
            reader.expect_sound_page();
            read(&mut reader);
            reader.expect_sound_page();
        }
    }
}

pub(super) struct Reader(Chromium);

/// What a reader does.
impl Reader {
    fn new() -> Self {
        let mut browser = Chromium::start();
        let script = json!({"source": include_str!("observe.js")});
        browser.call("Page.addScriptToEvaluateOnNewDocument", script);
        let has_focus = json!({"enabled": true});
        browser.call("Emulation.setFocusEmulationEnabled", has_focus);
        Self(browser)
    }

    fn set_window(&mut self, width: u32, theme: &str) {
        let size =
            json!({"width": width, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": false});
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": theme}]});
        self.0.call("Emulation.setDeviceMetricsOverride", size);
        self.0.call("Emulation.setEmulatedMedia", media);
    }

    fn visit(&mut self, address: &str) {
        self.0.load("Page.navigate", json!({"url": address}));
        self.ask::<Value>("settle", json!([]));
    }

    /// Goes to another page, and comes back with the browser's Back.
    pub(super) fn leave_and_come_back(&mut self) {
        let history = self.0.call("Page.getNavigationHistory", json!({}));
        let here = history["currentIndex"].as_u64().unwrap() as usize;
        let entry = json!({"entryId": history["entries"][here]["id"]});

        self.0.load("Page.navigate", json!({"url": "about:blank"}));
        self.0.load("Page.navigateToHistoryEntry", entry);
        self.ask::<Value>("settle", json!([]));
    }

    pub(super) fn hover(&mut self, selector: &str, place: [f64; 2]) {
        let point = self.ask("bringIntoView", json!([selector, place]));
        self.mouse("mouseMoved", point);
    }

    pub(super) fn click(&mut self, selector: &str) {
        self.click_at(selector, MIDDLE);
    }

    pub(super) fn click_at(&mut self, selector: &str, place: [f64; 2]) {
        let point = self.ask("bringIntoView", json!([selector, place]));
        self.mouse("mousePressed", point);
        self.mouse("mouseReleased", point);
    }

    /// Drags from the middle of an element, so many pixels to the right.
    pub(super) fn drag(&mut self, selector: &str, pixels: f64) {
        let [x, y] = self.ask("bringIntoView", json!([selector, MIDDLE]));
        self.mouse("mousePressed", [x, y]);
        self.mouse("mouseMoved", [x + pixels, y]);
        self.mouse("mouseReleased", [x + pixels, y]);
    }

    fn mouse(&mut self, action: &str, [x, y]: [f64; 2]) {
        let event = json!({"type": action, "x": x, "y": y, "button": "left", "clickCount": 1});
        self.0.call("Input.dispatchMouseEvent", event);
    }

    pub(super) fn tap(&mut self, selector: &str, place: [f64; 2]) {
        let [x, y]: [f64; 2] = self.ask("bringIntoView", json!([selector, place]));
        for (action, fingers) in [
            ("touchStart", json!([{"x": x, "y": y}])),
            ("touchEnd", json!([])),
        ] {
            let event = json!({"type": action, "touchPoints": fingers});
            self.0.call("Input.dispatchTouchEvent", event);
        }
        self.ask::<Value>("settle", json!([]));
    }

    /// Presses keys by their names, such as `"ArrowDown + Enter"`, which is three keys.
    pub(super) fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            // The browser itself acts on these two, and knows them by their codes.
            let (code, text) = match key {
                "Tab" => (9, ""),
                "Enter" => (13, "\r"),
                _ => (0, ""),
            };
            let event =
                json!({"type": "keyDown", "key": key, "windowsVirtualKeyCode": code, "text": text});
            self.0.call("Input.dispatchKeyEvent", event);
        }
    }

    /// Presses Tab until the focus is at or inside an element.
    pub(super) fn tab_to(&mut self, selector: &str) {
        const MOST_STOPS: usize = 80;
        for _ in 0..MOST_STOPS {
            self.press("Tab");
            if self.ask("hasFocus", json!([selector])) {
                return;
            }
        }
        panic!("{MOST_STOPS} tabs do not reach {selector}");
    }

    /// Replaces what a field holds.
    pub(super) fn type_in(&mut self, selector: &str, text: &str) {
        self.ask::<Value>("selectText", json!([selector]));
        self.0.call("Input.insertText", json!({"text": text}));
    }
}

/// What a reader sees.
impl Reader {
    /// Calls a function of `observe.js`.
    #[track_caller]
    pub(super) fn ask<T: DeserializeOwned>(&mut self, function: &str, arguments: Value) -> T {
        let expression = format!("observe.{function}(...{arguments})");
        let question =
            json!({"expression": expression, "awaitPromise": true, "returnByValue": true});
        let mut answer = self.0.call("Runtime.evaluate", question);
        let failure = &answer["exceptionDetails"]["exception"]["description"];
        assert!(failure.is_null(), "{expression}: {failure}");
        serde_json::from_value(answer["result"]["value"].take()).unwrap()
    }

    /// The text of each visible element that matches.
    pub(super) fn texts(&mut self, selector: &str) -> Vec<String> {
        self.ask("texts", json!([selector]))
    }

    pub(super) fn text(&mut self, selector: &str) -> String {
        self.texts(selector).join("\n")
    }

    /// The text of each visible element that matches, as a count such as `1,472`.
    pub(super) fn counts(&mut self, selector: &str) -> Vec<u64> {
        let parse = |text: String| text.replace(',', "").parse().unwrap();
        self.texts(selector).into_iter().map(parse).collect()
    }

    /// Red, green and blue at a place of a canvas.
    pub(super) fn colour(&mut self, selector: &str, place: [f64; 2]) -> [u8; 3] {
        self.ask("colourAt", json!([selector, place]))
    }

    #[track_caller]
    pub(super) fn expect(&mut self, selector: &str, parts: &[impl AsRef<str> + Debug]) {
        let text = self.text(selector);
        for part in parts {
            let is_there = text.contains(part.as_ref());
            assert!(is_there, "no {part:?} in {selector}:\n{text}");
        }
    }

    #[track_caller]
    pub(super) fn expect_none(&mut self, selector: &str, parts: &[&str]) {
        let text = self.text(selector);
        for part in parts {
            assert!(!text.contains(part), "{part:?} is in {selector}:\n{text}");
        }
    }

    #[track_caller]
    fn expect_sound_page(&mut self) {
        let faults: Vec<String> = self.ask("faults", json!([]));
        assert!(faults.is_empty(), "{faults:#?}");
    }
}
