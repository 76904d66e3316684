//! Drives Chromium through its DevTools protocol, over a pipe.

use crate::support::Scratch;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

const COMMAND: &str = "exec timeout 300 chromium --headless --disable-gpu --no-first-run \
    --disable-background-networking --disable-component-update --user-data-dir=profile \
    $([ $EUID = 0 ] && echo --no-sandbox) --remote-debugging-pipe 3<&0 4>&1 &>/dev/null";

/// Waits until the page has drawn what its address names.
const SETTLE: &str = "do await new Promise((done) => setTimeout(done, 20)); \
    while (!document.querySelector('main[aria-busy=false]'));";

pub struct Browser {
    child: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
}

impl Browser {
    /// Opens the file `name` in a window 900 pixels wide.
    pub fn open(scratch: &Scratch, name: &str) -> Self {
        let mut command = Command::new("bash");
        command.args(["-c", COMMAND]).current_dir(scratch.path(""));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut this = Self { child, answers, session: None };
        let tab = this.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        this.session = Some(this.call("Target.attachToTarget", attach)["sessionId"].take());
        let window = json!({"width": 900, "height": 600, "deviceScaleFactor": 1, "mobile": false});
        this.call("Emulation.setDeviceMetricsOverride", window);
        this.call(
            "Page.navigate",
            json!({"url": format!("file://{}", scratch.path(name).display())}),
        );
        this
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        let mut message = json!({"id": 1, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        write!(self.child.stdin.as_ref().unwrap(), "{message}\0").unwrap();
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "chromium has ended");
            let mut answer: Value = serde_json::from_slice(&bytes).unwrap();
            if answer["id"] == 1 {
                assert!(answer["error"].is_null(), "{message}: {answer}");
                return answer["result"].take();
            }
        }
    }

    /// The value of a script, in which `all(SELECTOR)` lists elements.
    pub fn value(&mut self, script: &str) -> Value {
        let all = "const all = (selector) => [...document.querySelectorAll(selector)];";
        let expression = format!("(async () => {{ {SETTLE} {all} return {script}; }})()");
        let request =
            json!({"expression": expression, "awaitPromise": true, "returnByValue": true});
        let mut answer = self.call("Runtime.evaluate", request);
        assert!(answer["exceptionDetails"].is_null(), "{script}: {answer}");
        answer["result"]["value"].take()
    }

    /// The text of each element that `selector` matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let texts = self.value(&format!("all({selector:?}).map((it) => it.textContent)"));
        serde_json::from_value(texts).unwrap()
    }

    /// Clicks the first element that `selector` matches and whose text starts with `text`.
    pub fn click(&mut self, selector: &str, text: &str) {
        self.value(&format!(
            "all({selector:?}).find((it) => it.textContent.startsWith({text:?})).click()"
        ));
    }

    /// Replaces the text of the page's filter.
    pub fn filter(&mut self, text: &str) {
        self.value("(all('input')[0].focus(), all('input')[0].select())");
        self.call("Input.insertText", json!({"text": text}));
    }

    pub fn press_tab(&mut self) {
        for kind in ["keyDown", "keyUp"] {
            let key = json!({"type": kind, "key": "Tab", "windowsVirtualKeyCode": 9});
            self.call("Input.dispatchKeyEvent", key);
        }
    }
}

impl Drop for Browser {
    /// Chromium ends when its pipe is closed.
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}
