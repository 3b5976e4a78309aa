"""Probes, metrics, the page and the log level."""

import asyncio
from ipaddress import ip_address

from aiohttp import web
from prometheus_client import generate_latest

from reconciler.controller import logs
from reconciler.controller.loop import Controller
from reconciler.model.problems import listing
from reconciler.model.results.result import Scope
from reconciler.placement.allocation import allocate
from reconciler.report import as_html


def application(controller: Controller) -> web.Application:
    routes = web.RouteTableDef()

    @routes.get("/healthz")
    async def healthz(_: web.Request) -> web.Response:
        return (
            web.Response(status=503, text="planning is stuck\n") if controller.is_stuck else web.Response(text="ok\n")
        )

    @routes.get("/readyz")
    async def readyz(_: web.Request) -> web.Response:
        """Once the fleet has been read. An outage of git or a cluster after that is no reason to hide the page."""
        if controller.result.loaded:
            return web.Response(text="ok\n")
        return web.Response(status=503, text=f"{listing(map(str, controller.trouble), 3) or 'starting'}\n")

    @routes.get("/metrics")
    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=generate_latest(controller.metrics.registry), headers=headers)

    @routes.get("/")
    async def page(_: web.Request) -> web.Response:
        histories, state, problems = await controller.histories(), controller.result.state, controller.problems
        pools = allocate(
            controller.inventory, (target for d in state.decisions.values() for target in d.targets), state
        )
        text = await asyncio.to_thread(as_html.page, state, pools, histories, Scope(), problems)
        headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
        return web.Response(text=text, content_type="text/html", headers=headers)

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
