// One end of a TLS connection. program_test.go describes the commands.

import { readFileSync } from "node:fs";
import net from "node:net";
import readline from "node:readline";
import tls from "node:tls";

const loopback = "127.0.0.1";

function options(certificate, key, trust) {
  return { cert: readFileSync(certificate), key: readFileSync(key), ca: readFileSync(trust), rejectUnauthorized: true };
}

// Only authorizationError tells a certificate that Node refused from a connection that broke.
function refusal(error, socket) {
  return socket?.authorizationError ? `rejected ${socket.authorizationError}` : `failed ${error.code ?? error.message}`;
}

function serve(certificate, key, trust) {
  return new Promise((answer) => {
    const server = tls.createServer({ ...options(certificate, key, trust), requestCert: true, noDelay: true });
    server.on("connection", () => server.close());
    server.on("tlsClientError", (error, socket) => answer(refusal(error, socket)));
    server.on("secureConnection", (socket) => {
      socket.once("data", () => socket.end("HTTP/1.0 200 ok\r\n", () => answer("accepted")));
      socket.on("error", (error) => answer(refusal(error, socket)));
      socket.on("close", () => answer("failed no request"));
    });
    server.listen(0, loopback, () => console.log(`listening ${server.address().port}`));
  });
}

async function connect(certificate, key, trust, port, name) {
  const plain = net.connect({ host: loopback, port: Number(port), noDelay: true });
  try {
    return await new Promise((answer, fail) => {
      plain.on("error", fail);
      const socket = tls.connect({ ...options(certificate, key, trust), socket: plain, servername: name });
      socket.on("secureConnect", () => socket.write("GET / HTTP/1.0\r\n"));
      socket.once("data", (data) => answer(data.toString().startsWith("HTTP/1.0 200") ? "accepted" : "failed wrong answer"));
      socket.on("error", (error) => answer(refusal(error, socket)));
      socket.on("close", () => answer("failed no answer"));
    });
  } finally {
    plain.end();
  }
}

console.log(`Node ${process.versions.node} with OpenSSL ${process.versions.openssl}`);
for await (const line of readline.createInterface({ input: process.stdin })) {
  const [command, ...args] = line.split("\t");
  console.log(await { serve, connect }[command](...args).catch(refusal));
}
// A server may still be listening.
process.exit();
