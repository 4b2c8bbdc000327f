"""Debian's Firefox, driven through its own Marionette protocol, which Playwright does not speak."""

import json
import os
import socket
import subprocess
from pathlib import Path

from harness import wait_until

PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True,
               "network.captive-portal-service.enabled": False,
               "network.connectivity-service.enabled": False}


class Firefox:
    def __enter__(self):
        profile = Path("firefox").resolve()
        profile.mkdir()
        (profile / "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items()))
        self.process = subprocess.Popen(
            ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", profile],
            env={**os.environ, "HOME": str(profile)})
        port = profile / "MarionetteActivePort"
        try:
            wait_until(lambda: port.exists() and port.read_text())
            with socket.create_connection(("127.0.0.1", int(port.read_text())), 120) as connection:
                self.stream = connection.makefile("rwb")
            self.receive()
            self.send("NewSession", {})
        except BaseException:
            self.process.kill()
            raise
        return self

    def __exit__(self, *failure):
        self.stream.close()
        self.process.terminate()
        self.process.wait()

    def receive(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))

    def send(self, command, parameters):
        text = json.dumps([0, 0, f"WebDriver:{command}", parameters])
        self.stream.write(f"{len(text)}:{text}".encode())
        self.stream.flush()
        _, _, failure, result = self.receive()
        assert not failure, failure
        return result

    def run(self, script):
        return self.send("ExecuteScript", {"script": script, "args": []})["value"]

    def open(self, url):
        self.send("Navigate", {"url": url})
        wait_until(lambda: self.run('return !document.querySelector("[aria-busy=true]")'))

    def text_of(self, selector):
        return self.run(f'return document.querySelector("{selector}").textContent')
