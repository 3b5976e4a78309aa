"""Probes, metrics, the page and the log level."""

import asyncio
import json
from ipaddress import ip_address

from aiohttp import web
from prometheus_client import generate_latest

from reconciler.controller import logs
from reconciler.controller.loop import Controller
from reconciler.engine.overview import rollouts
from reconciler.model.problems import listing
from reconciler.model.structs import replace
from reconciler.model.values import Json, digest
from reconciler.report.page import data, html


def application(controller: Controller) -> web.Application:
    routes = web.RouteTableDef()

    @routes.get("/healthz")
    async def healthz(_: web.Request) -> web.Response:
        return (
            web.Response(status=503, text="planning is stuck\n") if controller.is_stuck else web.Response(text="ok\n")
        )

    @routes.get("/readyz")
    async def readyz(_: web.Request) -> web.Response:
        """Ready once the fleet has been read. A later outage of git or a cluster is no reason to hide the page."""
        if controller.result.loaded:
            return web.Response(text="ok\n")
        return web.Response(status=503, text=f"{listing(map(str, controller.trouble), 3) or 'starting'}\n")

    @routes.get("/metrics")
    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=generate_latest(controller.metrics.registry), headers=headers)

    cached: tuple[object, object, Json] = None, None, {}

    async def current() -> Json:
        """The page's data, rebuilt only when its inputs have changed."""
        nonlocal cached
        histories, overview, loaded = await controller.histories(), controller.overview, controller.result.loaded
        if cached[0] is not overview or cached[1] is not histories:
            waves = rollouts(overview.state, loaded.planner.fleet) if loaded else {}
            found = await asyncio.to_thread(data.of, overview, waves, histories)
            cached = overview, histories, found | {"version": digest(found)}
        now = data.freshness(replace(overview, answers=controller.answers, time=controller.config.request.now()))
        return cached[2] | now | {"live": True}

    @routes.get("/")
    async def page(_: web.Request) -> web.Response:
        return _fresh(await asyncio.to_thread(html.page, await current()), "text/html")

    @routes.get("/page.json")
    async def page_data(request: web.Request) -> web.Response:
        """Internal to the page. If it already has this version, only the timestamps are sent."""
        found = await current()
        is_known = request.query.get("version") == found["version"]
        return _fresh(
            json.dumps({key: found[key] for key in ("version", "asOf", "answered")} if is_known else found),
            "application/json",
        )

    @routes.get("/loglevel")
    async def level(_: web.Request) -> web.Response:
        return web.Response(text=f"{logs.level()}\n")

    @routes.put("/loglevel")
    async def set_level(request: web.Request) -> web.Response:
        if not ip_address(request.remote or "::").is_loopback:
            raise web.HTTPForbidden(text="only from the controller's own host, as with kubectl port-forward\n")
        if (name := (await request.read()).decode(errors="replace").strip().lower()) not in logs.LEVELS:
            raise web.HTTPBadRequest(text=f"send one of {', '.join(logs.LEVELS)}\n")
        logs.set_level(name)
        return web.Response(text=f"{name}\n")

    app = web.Application(client_max_size=1024)
    app.add_routes(routes)
    return app


def _fresh(text: str, kind: str) -> web.Response:
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    response = web.Response(text=text, content_type=kind, headers=headers)
    response.enable_compression()
    return response
