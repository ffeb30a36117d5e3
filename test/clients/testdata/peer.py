"""One end of a TLS connection. program_test.go describes the commands."""

import platform
import socket
import ssl
import sys

LOOPBACK = "127.0.0.1"


def context(protocol, certificate, key, trust):
    made = ssl.SSLContext(protocol)
    made.verify_mode = ssl.CERT_REQUIRED
    made.verify_flags |= ssl.VERIFY_X509_STRICT
    made.load_cert_chain(certificate, key)
    made.load_verify_locations(trust)
    return made


def read_line(connection):
    with connection.makefile("rb") as stream:
        return stream.readline()


def serve(certificate, key, trust):
    tls = context(ssl.PROTOCOL_TLS_SERVER, certificate, key, trust)
    with socket.create_server((LOOPBACK, 0)) as listener:
        print("listening", listener.getsockname()[1], flush=True)
        plain, _ = listener.accept()
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with plain, tls.wrap_socket(plain, server_side=True) as connection:
        if not read_line(connection):
            raise EOFError("no request")
        connection.sendall(b"HTTP/1.0 200 ok\r\n")


def connect(certificate, key, trust, port, name):
    with socket.create_connection((LOOPBACK, int(port))) as plain:
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        tls = context(ssl.PROTOCOL_TLS_CLIENT, certificate, key, trust)
        with tls.wrap_socket(plain, server_hostname=name) as connection:
            connection.sendall(b"GET / HTTP/1.0\r\n")
            if not read_line(connection).startswith(b"HTTP/1.0 200"):
                raise EOFError("no answer")


print(f"Python {platform.python_version()} with {ssl.OPENSSL_VERSION}", flush=True)
for line in sys.stdin:
    command, *arguments = line.rstrip("\n").split("\t")
    try:
        {"serve": serve, "connect": connect}[command](*arguments)
        print("accepted", flush=True)
    except ssl.SSLCertVerificationError as error:
        print("rejected", error.verify_message, flush=True)
    except (OSError, EOFError) as error:
        print("failed", repr(error), flush=True)
