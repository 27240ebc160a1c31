"""HTTP: reads a request strictly, lets faults strike it, and sends the reply."""

import email
import email.policy
import io
import json
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

import bulk_imports  # noqa: F401 (registers routes)
import lua_literal
import tables  # noqa: F401 (registers routes)
from account import Account
from control import Control
from faults import Traffic
from routing import Refusal, Request, find_route

BLOCK_BYTES = 1 << 20


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port, spool, tls):
        super().__init__(("127.0.0.1", port), Handler)
        self.account, self.traffic = Account(spool), Traffic()
        self.control = Control(self.account, self.traffic)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def handle_error(self, request, client_address):
        # Tests kill clients and make them distrust the certificate on purpose.
        if not isinstance(sys.exc_info()[1], (ConnectionError, ssl.SSLError)):
            super().handle_error(request, client_address)


def parse_body(content_type, body):
    try:
        if content_type.startswith("application/json"):
            return dict(json.loads(body))
        if content_type.startswith("application/x-www-form-urlencoded"):
            return dict(parse_qsl(body.decode(), keep_blank_values=True, strict_parsing=True))
        if content_type.startswith("multipart/form-data"):
            head = f"Content-Type: {content_type}\r\n\r\n".encode()
            parts = email.message_from_bytes(head + body, policy=email.policy.HTTP).iter_parts()
            return {part.get_param("name", header="content-disposition"): part.get_payload(decode=True).decode()
                    for part in parts}
    except (ValueError, TypeError) as error:
        raise Refusal(400, f"Malformed body: {error}")
    raise Refusal(415, f"Unsupported Content-Type: {content_type!r}")


def encode(value):
    if isinstance(value, bytes):
        return "application/octet-stream", value
    return "application/json; charset=utf-8", json.dumps(value, default=repr).encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        path, _, query = self.path.partition("?")
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, path, headers, dict(parse_qsl(query, keep_blank_values=True)))
        body = b""
        if request.method == "PUT":
            with self.server.account.new_file() as file:
                size = self.copy_body(file)
            request.upload = Path(file.name)
        else:
            size = self.copy_body(buffer := io.BytesIO())
            body = buffer.getvalue()
        with self.server.traffic.lock:
            if path.startswith("/_control/"):
                reply = self.answer_control(request, body)
            else:
                reply = self.answer_api(request, body, size)
        if reply:
            self.send(*reply)
        else:
            self.close_connection = True

    do_POST = do_PUT = do_DELETE = do_GET

    def copy_body(self, file):
        if "Transfer-Encoding" not in self.headers:
            return self.copy_bytes(file, int(self.headers.get("Content-Length", 0)))
        total = 0
        while size := int(self.rfile.readline().split(b";")[0] or b"1", 16):
            total += self.copy_bytes(file, size)
            self.rfile.readline()
        self.rfile.readline()
        return total

    def copy_bytes(self, file, size):
        block, left = memoryview(bytearray(min(size, BLOCK_BYTES))), size
        while left:
            received = self.rfile.readinto(block[:left])
            if not received:
                raise ConnectionAbortedError("the body is cut short")
            file.write(block[:received])
            left -= received
        return size

    def send(self, status, content_type, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": content_type, "Content-Length": len(body), **(headers or {})}.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def answer_control(self, request, body):
        try:
            method = getattr(self.server.control, request.path.removeprefix("/_control/"))
            result = method(**json.loads(body or "{}"))
        except Refusal as refusal:
            return refusal.status, "text/plain", str(refusal).encode()
        except (AttributeError, TypeError, ValueError) as mistake:
            return 400, "text/plain", repr(mistake).encode()
        if request.params.get("format") == "lua":
            return 200, "text/x-lua", lua_literal.dumps(result).encode()
        return 200, *encode(result)

    def answer_api(self, request, body, size):
        """The reply, or None to cut the connection."""
        traffic = self.server.traffic
        seen = {"method": request.method, "path": request.path, "params": request.params, "headers": request.headers,
                "bytes": size, "client_port": self.client_address[1], "seconds": time.monotonic(), "status": None}
        traffic.requests.append(seen)
        request.faults = [fault for fault in traffic.faults if fault.strikes(request)]
        struck, reply = self.strike(request, after_effect=False)
        if not struck:
            for _ in range(2 if request.fault("repeat") else 1):
                real_reply = self.run_route(request, body)
            struck, reply = self.strike(request, after_effect=True)
            reply = reply if struck else real_reply
        seen["status"] = reply and reply[0]
        return reply

    def strike(self, request, after_effect):
        """Whether a fault ends the request at this point, and with what reply."""
        for fault in request.faults:
            if fault.after_effect != after_effect:
                continue
            if fault.action == "cut":
                return True, None
            if fault.action in ("hold", "stall") and not self.server.traffic.hold(request, fault.seconds):
                return True, None
            if fault.action == "reply":
                page = "text/html", f"<html><body><h1>{fault.status}</h1></body></html>".encode()
                content = page if fault.html else encode(Refusal(fault.status, "Scripted fault").body)
                return True, (fault.status, *content, {"Retry-After": fault.retry_after, "Location": fault.location})
        return False, None

    def run_route(self, request, body):
        account = self.server.account
        try:
            route, segments = find_route(request)
            account.authorize(request, route.right)
            self.check_headers(request)
            if body:
                request.params.update(parse_body(request.headers.get("content-type", ""), body))
            return 200, *encode(route.handler(account, request, *segments))
        except Refusal as refusal:
            return refusal.status, *encode(refusal.body)

    def check_headers(self, request):
        headers = request.headers
        if "content-encoding" in headers:
            raise Refusal(415, "Content-Encoding is not allowed")
        if "transfer-encoding" in headers and self.server.account.switches.chunked_bodies == "accept":
            return  # As Treasure Data's Node client sends them, with a type guessed from the file name.
        if request.method != "GET" and "content-length" not in headers:
            raise Refusal(411, "Content-Length is required")
        if request.method == "PUT" and headers.get("content-type") != "application/octet-stream":
            raise Refusal(415, "An upload must be application/octet-stream")
