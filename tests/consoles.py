"""A console in this process, and its users as Flask's test client."""

import html
import re
from html.parser import HTMLParser

from facelatch.console.accounts import Role
from facelatch.console.directory import handle

PASSWORD = "three plain words"


class Form(HTMLParser):
    """What a browser would send of a page's inputs."""

    def __init__(self, page):
        super().__init__()
        self.fields = {}
        self.feed(page)
        self.fields["csrf_token"] = self.fields["csrf_token"][:1]

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        unsent = given.get("type") in ("checkbox", "radio", "file") and "checked" not in given
        if tag == "input" and not unsent:
            self.fields.setdefault(given["name"], []).append(given.get("value", ""))


class User:
    def __init__(self, app, address="127.0.0.1"):
        self.console = app.extensions["console"]
        self.client = app.test_client()
        self.client.environ_base["REMOTE_ADDR"] = address
        self.get = self.client.get

    def join(self, name, role=Role.ADMINISTRATOR):
        self.console.accounts.add(name, role, PASSWORD)
        assert self.log_in(name).status_code == 303
        return self

    def log_in(self, name, password=PASSWORD):
        return self.submit("/login", name=name, password=password)

    def form(self, url):
        return Form(self.get(url).text).fields

    def submit(self, url, form=None, **typed):
        return self.client.post(url, data=(form or self.form(url)) | typed)

    def press(self, url, **fields):
        return self.client.post(
            url, data={"csrf_token": self.form("/login")["csrf_token"]} | fields
        )

    def reads(self, url="/"):
        """The page's words, once all that was asked for has been done."""
        assert self.console.jobs.wait(60)
        return words(self.get(url))

    def page_of(self, name):
        return f"/people/{handle(self.console.directory.listing.current().named(name))}"


def words(response):
    text = re.sub(r"<[^>]+>", " ", re.sub(r"</?bdi[^>]*>", "", response.text))
    return " ".join(html.unescape(text).split())
