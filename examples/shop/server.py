"""The example shop's backend. It serves the page, and gives each visitor a token.

The key stays here. A real shop would take the user from its own sign-in.
"""

import json
import os
import secrets
import sys
from functools import partial
from http.cookies import SimpleCookie
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import Request, urlopen

API = os.environ.get("SHOP_API", "http://127.0.0.1:8000")
KEY = os.environ.get("SHOP_KEY") or sys.exit("Set SHOP_KEY to a key with the write role.")
PORT = int(os.environ.get("SHOP_PORT", "8080"))


def new_token(user: str) -> str:
    body, headers = json.dumps({"user": user}).encode(), {"Authorization": f"Bearer {KEY}"}
    with urlopen(Request(f"{API}/tokens", body, headers)) as response:
        return json.load(response)["token"]


class Shop(SimpleHTTPRequestHandler):
    def do_POST(self) -> None:
        if self.path != "/session":
            self.send_error(404)
            return
        cookie = SimpleCookie(self.headers.get("Cookie", "")).get("visitor")
        is_known = cookie and cookie.value.isalnum()
        visitor = cookie.value if is_known else secrets.token_hex(16)
        user = f"visitor-{visitor}"  # With this prefix, no cookie can name an account.
        body = json.dumps({"api": API, "user": user, "token": new_token(user)}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Set-Cookie", f"visitor={visitor}; HttpOnly; SameSite=Strict")
        self.end_headers()
        self.wfile.write(body)


page = partial(Shop, directory=Path(__file__).with_name("page"))
with ThreadingHTTPServer(("127.0.0.1", PORT), page) as server:
    print(f"The shop is at http://127.0.0.1:{PORT}", flush=True)
    server.serve_forever()
