"""The page in Chromium."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_QUIET = [f"--disable-{what}" for what in ("gpu", "quic", "background-networking", "component-update", "sync")]
_POOR_CONTRAST = """() => {
  const parts = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const light = (colour) => {
    const [r, g, b] = colour.map((v) => ((v /= 255) <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (node) => {
    const colour = parts(getComputedStyle(node).backgroundColor);
    return colour[3] === 0 ? behind(node.parentElement) : colour;
  };
  return [...document.body.querySelectorAll("*")]
    .filter((node) => node.checkVisibility() && [...node.childNodes].some((c) => c.nodeType === 3 && c.data.trim()))
    .filter((node) => {
      const both = [light(parts(getComputedStyle(node).color)), light(behind(node))];
      return Math.max(...both) / Math.min(...both) < 4.5;
    })
    .map((node) => node.outerHTML.slice(0, 100));
}"""


def chromium_path():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def opened(url, width=1280, height=800, scheme="light"):
    """Fails on a script's error, and on a request to anywhere else."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=_QUIET)
        page, faults = browser.new_page(viewport={"width": width, "height": height}, color_scheme=scheme), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(url.partition("#")[0]) or faults.append(request.url))
        page.goto(url)
        yield page
        browser.close()
        assert faults == []


def poor_contrast(page):
    """The text that falls short of WCAG AA, in light or in dark."""
    found = []
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        found += page.evaluate(_POOR_CONTRAST)
    return found
