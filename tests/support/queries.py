"""PromQL that is a function of the time that it is asked about."""

from datetime import timedelta

from tests.support.fleet import START

NO_DATA = "nothing_has_this_name"


def since(minute):
    return f"(vector(time()) >= {(START + timedelta(minutes=minute)).timestamp():.0f})"


def changing(before, minute, after):
    return f"(({after}) and on() {since(minute)}) or on() (({before}) unless on() {since(minute)})"
