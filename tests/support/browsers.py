"""Chromium and Firefox behind one interface. Each opens only local files, with its own networking disabled."""

import base64
import json
import re
import shutil
import subprocess
from contextlib import contextmanager

# Disable Firefox's first-run and background services, which would otherwise use the network.
FIREFOX_PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.region.update.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "toolkit.telemetry.enabled": False,
}


class Chromium:
    def __init__(self, browser):
        self.browser = browser

    def open(self, path, width=1200):
        self.page = self.browser.new_page(viewport={"width": width, "height": 800})
        self.page.goto(path.absolute().as_uri())

    def evaluate(self, expression):
        return self.page.evaluate(expression)

    def print_pdf(self):
        return self.page.pdf(format="A4")


@contextmanager
def start_chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        executable = shutil.which("chromium") or shutil.which("chromium-browser")
        yield Chromium(playwright.chromium.launch(executable_path=executable))


class Firefox:
    """A WebDriver BiDi client, since Playwright drives only a Firefox build that it downloads."""

    def __init__(self, socket):
        self._socket = socket
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        response = json.loads(self._socket.recv(timeout=120))
        assert response["type"] == "success", response
        return response["result"]

    def open(self, path, width=1200):
        self.send("browsingContext.setViewport", context=self.context, viewport={"width": width, "height": 800})
        self.send("browsingContext.navigate", context=self.context, url=path.absolute().as_uri(), wait="complete")

    def evaluate(self, expression):
        target = {"context": self.context}
        response = self.send(
            "script.evaluate", expression=f"JSON.stringify({expression})", target=target, awaitPromise=False
        )
        assert response["type"] == "success", response
        return json.loads(response["result"].get("value", "null"))

    def print_pdf(self):
        response = self.send("browsingContext.print", context=self.context, page={"width": 21, "height": 29.7})
        return base64.b64decode(response["data"])


@contextmanager
def start_firefox(profile_directory):
    from websockets.sync.client import connect

    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in FIREFOX_PREFERENCES.items()]
    (profile_directory / "user.js").write_text("\n".join(lines))
    executable = shutil.which("firefox-esr") or shutil.which("firefox")
    assert executable, "Install Firefox (Debian: firefox-esr)."
    command = [
        executable,
        "--headless",
        "--no-remote",
        "--profile",
        profile_directory,
        "--remote-debugging-port",
        "0",
        "about:blank",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            websocket_uri = next(
                match[0] for line in process.stderr if (match := re.search(r"ws://127\.0\.0\.1:\d+", line))
            )
            with connect(f"{websocket_uri}/session", max_size=None, proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
