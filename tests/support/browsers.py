"""Chromium and Firefox, headless, through the one protocol that both speak (WebDriver BiDi)."""

import base64
import json
import os
import re
import subprocess
from contextlib import contextmanager, suppress

import psutil
from websockets.sync.client import connect

CHROMIUM = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
]
CHROMIUM += ["--disable-component-update", "--disable-sync", "--hide-scrollbars"]
CHROMIUM += ["--no-sandbox"] if os.geteuid() == 0 else []
ENTER = "\ue007"
A4 = {"width": 21.0, "height": 29.7}  # cm
PATIENCE = 120  # s


class Browser:
    def __init__(self, socket, capabilities):
        self._socket, self._sent, self._context = socket, 0, None
        self._call("session.new", capabilities={"alwaysMatch": capabilities})
        self._context = self._call("browsingContext.create", type="tab")["context"]

    def _call(self, method, **parameters):
        self._sent += 1
        self._socket.send(json.dumps({"id": self._sent, "method": method, "params": parameters}))
        while (reply := json.loads(self._socket.recv(PATIENCE))).get("id") != self._sent:
            pass
        assert reply["type"] == "success", reply
        return reply["result"]

    def _tab(self, method, **parameters):
        return self._call(method, context=self._context, **parameters)

    def open(self, path, width=1280, anchor="", height=800):
        self._tab("browsingContext.navigate", url="about:blank", wait="complete")
        self._tab("browsingContext.setViewport", viewport={"width": width, "height": height})
        self._tab("browsingContext.navigate", url=path.as_uri() + anchor, wait="complete")

    def value(self, expression):
        """Of JavaScript, once the page has been drawn."""
        drawn = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
        code = f"{drawn}.then(async () => JSON.stringify((await ({expression})) ?? null))"
        target = {"context": self._context}
        result = self._call("script.evaluate", expression=code, target=target, awaitPromise=True)
        assert result["type"] == "success", result["exceptionDetails"]["text"]
        return json.loads(result["result"]["value"])

    def click(self, selector, text=None):
        """With the mouse, on the first such element that is shown."""
        x, y = self.value(f"""(() => {{
            const text = {json.dumps(text)}, all = [...document.querySelectorAll({json.dumps(selector)})];
            const one = all.find((e) => e.checkVisibility() && (text === null || e.textContent === text));
            one.scrollIntoView({{ block: "nearest" }});
            const box = one.getClientRects()[0];
            return [box.left + box.width / 2, box.top + box.height / 2].map(Math.round);
        }})()""")
        steps = [{"type": "pointerMove", "x": x, "y": y}]
        steps += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._tab("input.performActions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def type(self, text):
        steps = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        self._tab("input.performActions", actions=[{"type": "key", "id": "keyboard", "actions": steps}])

    def screenshot(self, path, top=0, height=None):
        width, whole = self.value("[innerWidth, document.documentElement.scrollHeight]")
        clip = {"type": "box", "x": 0, "y": top, "width": width, "height": min(height or whole, whole - top)}
        image = self._tab("browsingContext.captureScreenshot", origin="document", clip=clip)
        path.write_bytes(base64.b64decode(image["data"]))

    def print(self, path):
        path.write_bytes(base64.b64decode(self._tab("browsingContext.print", page=A4)["data"]))


@contextmanager
def started(name, profile):
    """`profile` is an empty folder. The browser, or its driver, listens on a free port of this machine."""
    if name == "firefox":
        command = [
            "firefox-esr",
            "--headless",
            "--no-remote",
            "--profile",
            profile,
            "--remote-debugging-port",
            "0",
        ]
        announcement, capabilities = r"ws://127\.0\.0\.1:(\d+)", {}
    else:
        command, announcement = ["chromedriver", "--port=0"], r"successfully on port (\d+)"
        capabilities = {"goog:chromeOptions": {"args": [*CHROMIUM, f"--user-data-dir={profile}"]}}
    process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    try:
        port = next(found[1] for line in process.stdout if (found := re.search(announcement, line)))
        with connect(
            f"ws://127.0.0.1:{port}/session", max_size=None, proxy=None, ping_interval=None
        ) as socket:
            yield Browser(socket, capabilities)
    finally:
        for one in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                one.kill()
        process.wait()
        process.stdout.close()
