"""A controller as a process of its own, seen as an operator sees it: by its log and its ports."""

import hmac
import http.client
import json
import os
import subprocess
import sys
import threading
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

from tests.support import clock
from tests.support.waiting import news

SECRET = b"shared with the git host"


def command(*arguments):
    program = ["-P", clock.__file__] if clock.VARIABLE in os.environ else ["-m", "reconciler"]
    return [sys.executable, *program, *map(str, arguments)]


class Process:
    def __init__(self, arguments, env=None, folder=None):
        env = {**os.environ, **(env or {})}
        self.process = subprocess.Popen(command(*arguments), env=env, cwd=folder, stderr=subprocess.PIPE, text=True)
        self.log = []
        threading.Thread(target=self._follow, daemon=True).start()
        self.url = self.logs("serving the page")["url"]

    def _follow(self):
        for line in self.process.stderr:
            with news:
                self.log.append(json.loads(line) if line.startswith("{") else {"message": f"NOT JSON: {line}"})
                news.notify_all()

    def logs(self, text, after=0, **details):
        """Waits for an entry."""

        def found():
            return next((e for e in self.log[after:] if text in e["message"] and details.items() <= e.items()), None)

        with news:
            entry = news.wait_for(found, 60)
        assert entry, "\n".join(map(str, self.log))
        return entry

    def ask(self, path, method="GET", body=None, headers=None, url=None):
        connection = http.client.HTTPConnection(urlsplit(url or self.url).netloc, timeout=30)
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        answer = response.status, response.read().decode()
        connection.close()
        return answer

    def webhook(self, body=b"{}", headers=None):
        signed = {"X-Hub-Signature-256": "sha256=" + hmac.new(SECRET, body, "sha256").hexdigest()}
        return self.ask(
            "/", "POST", body, signed if headers is None else headers, self.logs("serving webhooks")["url"]
        )[0]

    def samples(self, name, **labels):
        lines = (line for line in self.ask("/metrics")[1].splitlines() if f"reconciler_{name}" in line)
        samples = (s for family in text_string_to_metric_families("\n".join(lines)) for s in family.samples)
        return [s for s in samples if s.name == f"reconciler_{name}" and labels.items() <= s.labels.items()]

    def metric(self, name, **labels):
        return sum(sample.value for sample in self.samples(name, **labels))

    def end(self):
        self.process.kill()
        self.process.wait()
        print(*self.log[-200:], sep="\n")
        assert not [entry for entry in self.log if "NOT JSON" in entry["message"] or "traceback" in entry]


def arguments(fleet, secret_file, *more):
    secret_file.write_bytes(SECRET + b"\n")
    ports = ["--listen=127.0.0.1:0", "--webhook-listen=127.0.0.1:0", f"--webhook-secret-file={secret_file}"]
    return ["controller", f"--repo={fleet.url}", f"--kubeconfig={fleet.kubeconfig}", "--interval=1h", *ports, *more]
