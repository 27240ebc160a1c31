"""Runs a double on 127.0.0.1. It prints its port, then serves until it is stopped."""

import argparse
import signal
import ssl
import sys
import tempfile
import threading

from .server import Server


def serve(service_class):
    parser = argparse.ArgumentParser(description=service_class.__doc__)
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    parser.add_argument("--cert", help="serve TLS with this PEM certificate")
    parser.add_argument("--key", help="its private key, unless the certificate's file holds it")
    parser.add_argument("--until-eof", action="store_true", help="stop when standard input closes")
    options = parser.parse_args()

    tls = None
    if options.cert:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(options.cert, options.key)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit())

    with tempfile.TemporaryDirectory(prefix="tdetl-double.", ignore_cleanup_errors=True) as spool:
        server = Server(options.port, service_class(spool), tls)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(server.server_port, flush=True)
        if options.until_eof:
            sys.stdin.read()
        else:
            signal.pause()
