"""Real API servers, seen through a client that shares no code with the product's."""

import http.client
import json
import selectors
import socket
import ssl
import subprocess
import tempfile
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from reconciler.model.spec.cluster import Cluster
from reconciler.sandbox.clusters import Sandbox
from tests.support.git_server import Handler, Serving
from tests.support.waiting import until

_AUDIT = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    # Logged before the request is handled, so the log is complete once the client has its answer.
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "None", "users": ["system:apiserver"]}, {"level": "Metadata"}],
}


class Kube:
    def __init__(self, sandbox, name):
        self.sandbox, self.name, self.url = sandbox, name, sandbox.server(name)
        self.token = yaml.safe_load(sandbox.kubeconfig.read_text())["users"][0]["user"]["token"]
        self._tls = ssl.create_default_context(cafile=sandbox.folder / "ca.pem")
        self._resources, self._idle = {}, []

    def request(self, method, path, body=None, headers=None, connection=None):
        connection = connection or http.client.HTTPSConnection(urlsplit(self.url).netloc, context=self._tls, timeout=60)
        connection.request(method, path, body, {**(headers or {}), "Authorization": f"Bearer {self.token}"})
        return connection

    def send(self, method, path, body=None, headers=None):
        """Connections are used again, as a handshake costs more than most requests."""
        connection = self.request(method, path, body, headers, self._idle_connection())
        response = connection.getresponse()
        answer = response.status, response.read()
        self._idle.append(connection)
        return answer

    def _idle_connection(self):
        with suppress(IndexError):
            while True:
                connection = self._idle.pop()
                with selectors.DefaultSelector() as selector:
                    # One that has something to read has been closed by the server.
                    if (
                        connection.sock
                        and selector.register(connection.sock, selectors.EVENT_READ)
                        and not selector.select(0)
                    ):
                        return connection
                connection.close()
        return None

    def call(self, method, path, body=None, kind="application/json", by="a-controller", excused=None):
        headers = {"Content-Type": kind, "User-Agent": by}
        status, payload = self.send(method, path, None if body is None else json.dumps(body), headers)
        if status == (404 if method == "GET" else excused):
            return None
        assert status < 300, payload
        return json.loads(payload)

    def path(self, kind, name=""):
        """`kind` is like Deployment, and `name` like shop/web, shop/ or, without a namespace, web."""
        if kind not in self._resources:
            accept = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}
            for root in ("/apis", "/api"):
                for group in json.loads(self.send("GET", root, headers=accept)[1])["items"]:
                    version = group["versions"][0]
                    prefix = "/".join(filter(None, (root, group["metadata"].get("name"), version["version"])))
                    for resource in version.get("resources", []):
                        self._resources[resource["responseKind"]["kind"]] = prefix, resource["resource"]
        prefix, plural = self._resources[kind]
        namespace, _, name = name.rpartition("/")
        return "/".join(filter(None, (prefix, namespace and f"namespaces/{namespace}", plural, name)))

    def get(self, kind, name):
        return self.call("GET", self.path(kind, name))

    def list(self, kind, namespace=""):
        return self.call("GET", self.path(kind, f"{namespace}/"))["items"]

    def names(self, kind, namespace):
        return sorted(item["metadata"]["name"] for item in self.list(kind, namespace))

    def create(self, body, namespace="", may_exist=False):
        return self.call("POST", self.path(body["kind"], f"{namespace}/"), body, excused=may_exist and 409)

    def namespace(self, name):
        return self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})

    def patch(self, kind, name, patch, by="a-controller"):
        style = "merge" if isinstance(patch, dict) else "json"
        return self.call("PATCH", self.path(kind, name), patch, f"application/{style}-patch+json", by)

    def delete(self, kind, name):
        return self.call("DELETE", self.path(kind, name))

    def wipe(self, fleet):
        """As far as this fleet can tell, the cluster is new."""
        for kind in ("Deployment", "ConfigMap", "Job"):
            query = f"?labelSelector=reconciler/fleet={fleet}&propagationPolicy=Background"
            self.call("DELETE", self.path(kind, f"{fleet}/") + query)
        self.send("DELETE", self.path("ConfigMap", f"reconciler-system/reconciler-{fleet}"))

    def mark_ready(self, name, may_be_gone=False):
        """What the Deployment controller would report."""
        if not (live := self.get("Deployment", name)) and may_be_gone:
            return
        counts = dict.fromkeys(
            ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), live["spec"]["replicas"]
        )
        status = {"status": {"observedGeneration": live["metadata"]["generation"], **counts}}
        path = f"{self.path('Deployment', name)}/status"
        self.call("PATCH", path, status, "application/merge-patch+json", excused=may_be_gone and 404)

    def finish(self, name, succeeded=True):
        """What the Job controller would report."""
        kinds = ("SuccessCriteriaMet", "Complete") if succeeded else ("FailureTarget", "Failed")
        status = {
            "startTime": "2020-01-01T00:00:00Z",
            "conditions": [{"type": kind, "status": "True"} for kind in kinds],
        }
        status |= {"succeeded": 1, "completionTime": "2020-01-01T00:01:00Z"} if succeeded else {"failed": 1}
        self.set_status(self.path("Job", name), status)

    def set_status(self, path, status):
        if "conditions" in status and int(self.call("GET", "/version")["minor"]) < 31:  # It refuses this of a Job.
            status = status | {"conditions": [c for c in status["conditions"] if c["type"] != "SuccessCriteriaMet"]}
        self.call("PATCH", f"{path}/status", {"status": status}, "application/merge-patch+json")

    def kubectl(self, *arguments, input=None):
        command = [self.sandbox.programs / "kubectl", "--kubeconfig", self.sandbox.kubeconfig, "--context", self.name]
        done = subprocess.run([*command, *arguments], input=input, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def user(self, name, *rules, namespace=None):
        """Grants `name` these RBAC rules, and waits until they are in force."""
        scope, api = "" if namespace else "Cluster", "rbac.authorization.k8s.io"
        head = {"apiVersion": f"{api}/v1", "metadata": {"name": name}}
        self.create({**head, "kind": f"{scope}Role", "rules": list(rules)}, namespace or "")
        binding = {"roleRef": {"kind": f"{scope}Role", "name": name}, "subjects": [{"kind": "User", "name": name}]}
        self.create({**head, "kind": f"{scope}RoleBinding", **binding}, namespace or "")
        asked = {"verb": rules[0]["verbs"][0], "group": rules[0]["apiGroups"][0], "resource": rules[0]["resources"][0]}
        review = {
            "kind": "SubjectAccessReview",
            "spec": {"user": name, "resourceAttributes": asked | {"namespace": namespace}},
        }
        until(lambda: self.create({"apiVersion": "authorization.k8s.io/v1", **review})["status"]["allowed"])


class Clusters:
    def __init__(self, sandbox, names):
        self.sandbox, self.kubeconfig = sandbox, sandbox.kubeconfig
        self.all = [Kube(sandbox, name) for name in names]
        for kube in self.all:
            setattr(self, kube.name, kube)

    @classmethod
    @contextmanager
    def started(cls, programs, *clusters, pods=False, audited=True, more_flags=(), issuer=False):
        head = {"apiVersion": "reconciler/v1", "kind": "Cluster"}
        clusters = [Cluster.parse({**head, "metadata": {"name": c}}) if isinstance(c, str) else c for c in clusters]
        folder = Path(tempfile.mkdtemp(prefix="reconciler-test-"))
        (folder / "audit.json").write_text(json.dumps(_AUDIT))
        flags = ["--audit-policy-file=audit.json", "--audit-log-path={cluster}.audit", "--audit-log-maxsize=2000"]
        flags = [
            *flags * audited,
            *more_flags,
            *["--service-account-issuer={server}", "--service-account-jwks-uri={server}/openid/v1/jwks"] * issuer,
        ]
        with Sandbox(clusters, programs, pods=pods, folder=folder, server_flags=flags) as sandbox:
            yield cls(sandbox, [cluster.name for cluster in clusters])

    @contextmanager
    def audit(self):
        """The product's requests during the block, as the servers logged them."""
        logs = {kube.name: self.sandbox.folder / f"{kube.name}.audit" for kube in self.all}
        starts = {name: log.stat().st_size if log.exists() else 0 for name, log in logs.items()}
        requests = Requests()
        yield requests
        for name, log in logs.items():
            with log.open("rb") as lines:
                lines.seek(starts[name])
                events = [json.loads(line) for line in lines if b'"userAgent":"reconciler/' in line]
            requests += [(name, event["verb"], event["requestURI"]) for event in events]

    def kubeconfig_with(self, path, *, servers=None, user=None):
        """A copy in which some clusters are somewhere else, or the user is another. Leases stay on the first."""
        config = yaml.safe_load(self.kubeconfig.read_text())
        hub = {"name": "hub", "cluster": dict(config["clusters"][0]["cluster"])}
        config["clusters"].append(hub)
        config["contexts"].append({"name": "hub", "context": config["contexts"][0]["context"] | {"cluster": "hub"}})
        config["current-context"] = "hub"
        for entry in config["clusters"]:
            entry["cluster"]["server"] = (servers or {}).get(entry["name"], entry["cluster"]["server"])
        if user is not None:
            config["users"][0]["user"] = user
        path.write_text(yaml.safe_dump(config))
        return path


class Requests(list):
    @property
    def writes(self):
        return [r for r in self if r[1] not in ("get", "list", "watch") and "dryRun=All" not in r[2]]

    @property
    def dry_runs(self):
        return [r for r in self if "dryRun=All" in r[2]]


class Interceptor(Serving):
    """Stands before a real API server, to act at an exact point of a pass or to add a fault.

    `intercept(method, path)` returns None to pass the request on, or else an answer's status, body and headers.
    """

    def __init__(self, kube, intercept=lambda *_: None, route=None):
        """With `route`, it is an access proxy: it speaks TLS, and that gives the server for a token, or None."""
        super().__init__(_Forward, route and kube.sandbox.authority.issue_cert("127.0.0.1"))
        self.route, self.intercept, self.watches = route or (lambda token: kube), intercept, []
        self.impersonation = lambda headers: headers
        self.answering, self.kept_waiting = threading.Event(), threading.Event()
        self.answering.set()

    @contextmanager
    def paused(self):
        """Requests wait for the end of the block, as at a slow server."""
        self.kept_waiting.clear()
        self.answering.clear()
        try:
            yield
        finally:
            self.answering.set()

    def end_watches(self):
        while self.watches:
            with suppress(OSError):
                socket.socket.shutdown(self.watches.pop(), socket.SHUT_RDWR)

    def __exit__(self, *error):
        super().__exit__(*error)
        self.end_watches()


class _Forward(Handler):
    def serve(self):
        body, server = self.body(), self.server
        headers = {
            name: self.headers[name] for name in ("Accept", "Content-Type", "User-Agent") if name in self.headers
        }
        headers |= server.impersonation({k: v for k, v in self.headers.items() if k.startswith("Impersonate-")})
        kube = server.route(self.headers.get("Authorization", "").removeprefix("Bearer "))
        answer = server.intercept(self.command, self.path) if kube else (401,)
        if not server.answering.is_set():
            server.kept_waiting.set()
            server.answering.wait()
        if answer or "watch=" not in self.path:
            return self.answer(*(answer or kube.send(self.command, self.path, body or None, headers)))
        with closing(kube.request("GET", self.path, None, headers)) as connection:
            server.watches.append(connection.sock)
            response = connection.getresponse()
            self.send_response(response.status)
            self.send_header("Connection", "close")
            self.end_headers()
            while piece := response.read1():
                self.wfile.write(piece)
        return None
