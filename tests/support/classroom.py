"""Signing in to a server that has a password."""

from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode

from tests.support.browser import Visitor

PASSWORD, OWNER_PASSWORD, PHRASE = "class of 27", "the teacher's own", "a phrase of mine"
PASSWORDS = {"NETASSAY_PASSWORD": PASSWORD, "NETASSAY_OWNER_PASSWORD": OWNER_PASSWORD}


def ask(server, method="GET", path="/", body=None, **headers):
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.request(method, path, body, headers)
        return connection.getresponse()


def send_form(server, path="/", headers=None, **fields):
    return ask(server, "POST", path, urlencode({"password": PASSWORD} | fields), **headers or {})


def cookie_of(response):
    return response.getheader("Set-Cookie").partition(";")[0]


def signed_in(browser, server, **fields):
    """A browser that has signed in, and has loaded no page yet."""
    visitor = Visitor(browser, server.url)
    name, value = cookie_of(send_form(server, **fields)).split("=")
    visitor.page.context.add_cookies([{"name": name, "value": value, "url": server.url}])
    return visitor


def fill_in_the_form(visitor, name):
    for label, text in {"Password": PASSWORD, "Your name": name, "Your own secret phrase": PHRASE}.items():
        visitor.page.get_by_label(label).fill(text)
    visitor.page.get_by_role("button", name="Sign in").click()
    visitor.page.get_by_text(f"Signed in as {name}").wait_for()
    visitor.errors.clear()
    return visitor.settle()
