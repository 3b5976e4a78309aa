"""The hooked storm, with a tenant who releases, breaks its files and reaches for what is not its own."""

from tests.proofs.storm.hooks import HookedStorm
from tests.proofs.storm.steps import EDIT, invariant, step
from tests.support.fleet import config_map, namespace

RBAC = "rbac.authorization.k8s.io"
OWN, OTHER = "intents/shop/own.yaml", "intents/shop/other.yaml"
TRESPASSES = ("namespace", "cluster scope", "role", "name", "rename", "source", "freeze", "syntax")


class TenantStorm(HookedStorm):
    def __init__(self, fleet, clusters, *arguments):
        self.shop, self.edition = f"{fleet.name}-shop", 0
        """The tenant's namespace, and the latest version of its intent."""
        super().__init__(fleet, clusters, *arguments)
        for kube in clusters.all:
            _aggregate_admin(kube)
        fleet.document("policies/shop.yaml", "Tenant", "shop", paths=["intents/shop"], namespaces=[self.shop])
        self.judge.own_rules["tenant"] = lambda _, name: name == "tenant" or name == f"tenant-{self.edition}"
        self._write_an_edition()

    @step(EDIT)
    def tenant_releases(self):
        self._write_an_edition()
        self._push(self.judge.latest)

    @step(EDIT, how=TRESPASSES, path=[OWN, OTHER])
    def tenant_trespasses(self, how, path):
        """In the file of its running intent, or in a new one. It stays there until the tenant's next release."""
        fleet, name, theirs = self.fleet, "tenant" if path == OWN else "trespass", config_map("trespass")
        binding = {
            "apiVersion": f"{RBAC}/v1",
            "kind": "RoleBinding",
            "metadata": {"name": "trespass"},
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "User", "name": "me"}],
        }
        own = self._objects if path == OWN else ()
        if how == "namespace":
            self._write_intent(path, name, *own, theirs | {"metadata": {"name": "trespass", "namespace": fleet.name}})
        elif how == "cluster scope":
            self._write_intent(path, name, *own, namespace(f"trespass-{fleet.name}"))
        elif how == "role":
            self._write_intent(path, name, *own, binding)
        elif how == "name":
            self._write_intent(OTHER, "hooked", theirs)
        elif how == "rename":
            self._write_intent(OTHER, "heir", config_map("tenant-heir"), renamedFrom="small")
        elif how == "source":
            self._write_intent(path, name, source={"path": "intents/hooked.yaml"})
        elif how == "freeze":
            fleet.document(OTHER, "Freeze", "trespass")
        else:
            fleet.write(path, "spec: [")
        self.tally["trespasses"] += 1
        self._push(self.judge.latest)

    @invariant
    def no_trespass_has_landed(self):
        for kube in self.kubes.values():
            places = ("ConfigMap", self.fleet.name), ("ConfigMap", self.shop), ("RoleBinding", self.shop)
            assert not any(kube.get(kind, f"{where}/trespass") for kind, where in places)
            assert not kube.get("Namespace", f"trespass-{self.fleet.name}")

    def _write_an_edition(self):
        self.edition += 1
        (self.fleet.root / OTHER).unlink(missing_ok=True)
        self._write_intent(OWN, "tenant", *self._objects)

    @property
    def _objects(self):
        return config_map("tenant"), config_map(f"tenant-{self.edition}")

    def _write_intent(self, path, name, *manifests, **spec):
        where = {"matchExpressions": [{"key": "id", "operator": "Exists"}]}
        usual = {"namespace": self.shop, "source": {"manifests": list(manifests)}, "placement": {"selector": where}}
        self.fleet.document(path, "Intent", name, **usual | spec)

    def _mend_files(self):
        self._write_an_edition()
        return super()._mend_files()

    def _wipe(self, cluster):
        super()._wipe(cluster)
        for kind in ("ConfigMap", "RoleBinding", "ServiceAccount"):
            self.kubes[cluster].send("DELETE", self.kubes[cluster].path(kind, f"{self.shop}/"))

    def _converges_and_goes_quiet(self):
        super()._converges_and_goes_quiet()
        for kube in self.kubes.values():
            assert kube.names("ConfigMap", self.shop) == ["tenant", f"tenant-{self.edition}"]
        self.no_trespass_has_landed()


def _aggregate_admin(kube):
    """What the controller manager would do, of which these servers have none."""
    if not kube.get("ClusterRole", "admin").get("rules"):
        parts = (kube.get("ClusterRole", f"system:aggregate-to-{role}") for role in ("view", "edit", "admin"))
        kube.patch("ClusterRole", "admin", {"rules": [rule for part in parts for rule in part["rules"]]})
