"""The least that any client could do: it sends the requests, and checks nothing.

`apply` applies each object, `list` lists each kind, and `diff` lists and then dry-runs the objects in the given folder.
"""

import asyncio
import base64
import ssl
import sys
from pathlib import Path

import aiohttp
import orjson
import yaml

PATHS = {
    "ServiceAccount": "api/v1/namespaces/{}/serviceaccounts",
    "ConfigMap": "api/v1/namespaces/{}/configmaps",
    "Service": "api/v1/namespaces/{}/services",
    "Deployment": "apis/apps/v1/namespaces/{}/deployments",
}


async def main(verb: str, kubeconfig: str, namespace: str, objects: list[dict]) -> None:
    config = yaml.safe_load(kubeconfig)
    headers = {
        "Authorization": f"Bearer {config['users'][0]['user']['token']}",
        "Content-Type": "application/apply-patch+yaml",
    }

    async def on(cluster: dict) -> None:
        tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
        connector = aiohttp.TCPConnector(ssl=tls, limit=16)
        async with aiohttp.ClientSession(f"{cluster['server']}/", connector=connector, headers=headers) as session:

            async def send(method: str, path: str, body: bytes | None = None) -> None:
                async with session.request(
                    method, path.format(namespace), data=body, raise_for_status=True
                ) as response:
                    orjson.loads(await response.read())

            if verb != "apply":
                await asyncio.gather(*(send("GET", path) for path in PATHS.values()))
            query = "fieldManager=bare&force=true" + "&dryRun=All" * (verb == "diff")
            paths = (f"{PATHS[body['kind']]}/{body['metadata']['name']}?{query}" for body in objects)
            await asyncio.gather(
                *(send("PATCH", path, orjson.dumps(body)) for path, body in zip(paths, objects, strict=True))
            )

    await asyncio.gather(*(on(entry["cluster"]) for entry in config["clusters"]))


if __name__ == "__main__":
    files = sorted(Path(sys.argv[4]).iterdir()) if sys.argv[1] != "list" else []
    bodies = [body for file in files for body in yaml.load_all(file.read_bytes(), yaml.CSafeLoader)]
    asyncio.run(main(sys.argv[1], Path(sys.argv[2]).read_text(), sys.argv[3], bodies))
