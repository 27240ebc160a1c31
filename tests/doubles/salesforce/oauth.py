"""Logins and sessions."""

import base64
import json
import re
import secrets
import subprocess
import tempfile
from urllib.parse import unquote

from http_double.routing import Refusal, route
from org import refusal

CLIENT_ID, CLIENT_SECRET, USERNAME = "3MVG9.test-consumer-key", "salesforce-test-secret", "etl@example.com"
JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer"


def denial(org, error, description):
    return Refusal(org.switches.login_refusal_status, description, oauth_error=error)


def new_token(org):
    token = "00D000000000001!" + secrets.token_urlsafe(24)
    org.tokens[token] = 0
    return token


def token_of(request):
    return request.headers.get("authorization", "").removeprefix("Bearer ")


def authorize(org, request):
    token = token_of(request)
    if request.fault("expire_token") or org.tokens.get(token) == org.switches.calls_per_token:
        org.tokens.pop(token, None)
    if token not in org.tokens or not request.headers["authorization"].startswith("Bearer "):
        raise refusal("INVALID_SESSION_ID", "Session expired or invalid", 401)
    org.tokens[token] += 1


def check_client(org, request):
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    given = None
    if scheme == "Basic":
        given = tuple(map(unquote, base64.b64decode(encoded, validate=True).decode().split(":")))
    elif org.switches.secret_in_body == "accept":
        given = request.params.get("client_id"), request.params.get("client_secret")
    if given != (CLIENT_ID, CLIENT_SECRET):
        raise denial(org, "invalid_client", "invalid client credentials")


def is_signed(org, message, signature):
    with tempfile.NamedTemporaryFile() as file:
        file.write(signature)
        file.flush()
        command = ["openssl", "dgst", "-sha256", "-verify", org.public_key, "-signature", file.name]
        return subprocess.run(command, input=message, capture_output=True).returncode == 0


def check_assertion(org, assertion):
    if not re.fullmatch(r"[\w-]+\.[\w-]+\.[\w-]+", assertion):
        raise denial(org, "invalid_grant", "invalid assertion")
    header, claims, signature = (base64.urlsafe_b64decode(part + "==") for part in assertion.split("."))
    header, claims = json.loads(header), json.loads(claims)
    signed = org.public_key and is_signed(org, assertion.rpartition(".")[0].encode(), signature)
    for holds, complaint in (
        (claims.get("iss") == CLIENT_ID, "client identifier invalid"),
        (header.get("alg") == "RS256" and signed, "invalid assertion"),
        (claims.get("aud") == org.switches.audience, "audience is invalid"),
        (type(claims.get("exp")) is int and 0 < claims["exp"] - org.now() <= 300, "expired authorization code"),
        (claims.get("sub") == USERNAME, "user hasn't approved this consumer"),
    ):
        if not holds:
            raise denial(org, "invalid_grant", complaint)


@route("POST", "/services/oauth2/token", right="anyone")
def log_in(org, request):
    grant = "urlencoded" in request.headers.get("content-type", "") and request.params.get("grant_type")
    if grant == "client_credentials":
        check_client(org, request)
    elif grant == JWT_BEARER:
        check_assertion(org, request.params.get("assertion", ""))
    else:
        raise denial(org, "unsupported_grant_type", "grant type not supported")
    reply = {"access_token": new_token(org), "instance_url": org.switches.instance_url or org.origin,
             "id": f"{org.origin}/id/00D000000000001AAA/005000000000001AAA", "token_type": "Bearer"}
    return {**reply, "expires_in": 7200} if org.switches.expires_in == "present" else reply
