import java.io.BufferedReader;
import java.io.EOFException;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import javax.net.ssl.KeyManager;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLHandshakeException;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;

/** One end of a TLS connection. program_test.go describes the commands. */
public class Peer {
    static final char[] PASSWORD = "changeit".toCharArray();
    static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();

    // Opening a keystore takes longer than a handshake, and a file never changes.
    static final Map<String, KeyManager[]> keyManagers = new HashMap<>();
    static final Map<String, TrustManager[]> trustManagers = new HashMap<>();

    public static void main(String[] unused) throws IOException {
        System.out.println("Java " + Runtime.version() + " (" + System.getProperty("java.vm.name") + ")");
        var commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = commands.readLine()) != null; ) {
            System.out.println(run(line.split("\t")).replace('\n', ' '));
        }
    }

    static String run(String[] words) {
        try {
            switch (words[0]) {
                case "serve" -> serve(words[1], words[2], words[3]);
                case "connect" -> connect(words[1], words[2], words[3], Integer.parseInt(words[4]), words[5]);
                default -> throw new IllegalArgumentException(words[0]);
            }
            return "accepted";
        } catch (SSLHandshakeException e) {
            return (e.getCause() instanceof CertificateException ? "rejected " : "failed ") + e.getMessage();
        } catch (IOException | GeneralSecurityException e) {
            return "failed " + e;
        }
    }

    static void serve(String certificate, String key, String trust) throws IOException, GeneralSecurityException {
        var factory = factory(certificate, key, trust);
        try (var listener = new ServerSocket(0, 1, LOOPBACK)) {
            System.out.println("listening " + listener.getLocalPort());
            try (var plain = listener.accept(); var socket = (SSLSocket) factory.createSocket(plain, null, true)) {
                plain.setTcpNoDelay(true);
                socket.setNeedClientAuth(true);
                readLine(socket);
                writeLine(socket, "HTTP/1.0 200 ok");
            }
        }
    }

    static void connect(String certificate, String key, String trust, int port, String name) throws IOException, GeneralSecurityException {
        try (var plain = new Socket(LOOPBACK, port);
                var socket = (SSLSocket) factory(certificate, key, trust).createSocket(plain, name, port, true)) {
            plain.setTcpNoDelay(true);
            var parameters = socket.getSSLParameters();
            parameters.setEndpointIdentificationAlgorithm("HTTPS");
            socket.setSSLParameters(parameters);
            writeLine(socket, "GET / HTTP/1.0");
            if (!readLine(socket).startsWith("HTTP/1.0 200")) {
                throw new IOException("wrong answer");
            }
        }
    }

    static String readLine(Socket socket) throws IOException {
        var line = new BufferedReader(new InputStreamReader(socket.getInputStream(), StandardCharsets.US_ASCII)).readLine();
        if (line == null) {
            throw new EOFException("the other end sent nothing");
        }
        return line;
    }

    static void writeLine(Socket socket, String line) throws IOException {
        socket.getOutputStream().write((line + "\r\n").getBytes(StandardCharsets.US_ASCII));
    }

    /** The context is new each time, since a resumed session would skip the verification. */
    static SSLSocketFactory factory(String certificate, String key, String trust) throws IOException, GeneralSecurityException {
        if (!keyManagers.containsKey(certificate)) {
            var keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
            keys.init(isPem(certificate) ? pemKeystore(certificate, key) : open(certificate), PASSWORD);
            keyManagers.put(certificate, keys.getKeyManagers());
        }
        if (!trustManagers.containsKey(trust)) {
            var roots = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
            roots.init(isPem(trust) ? pemTruststore(trust) : open(trust));
            trustManagers.put(trust, roots.getTrustManagers());
        }
        var context = SSLContext.getInstance("TLS");
        context.init(keyManagers.get(certificate), trustManagers.get(trust), null);
        return context.getSocketFactory();
    }

    static boolean isPem(String file) {
        return file.endsWith(".crt");
    }

    static KeyStore open(String file) throws IOException, GeneralSecurityException {
        var store = KeyStore.getInstance(file.endsWith(".jks") ? "JKS" : "PKCS12");
        try (InputStream in = new FileInputStream(file)) {
            store.load(in, PASSWORD);
        }
        return store;
    }

    static KeyStore pemKeystore(String certificate, String key) throws IOException, GeneralSecurityException {
        var chain = certificates(certificate);
        var der = Base64.getMimeDecoder().decode(Files.readString(Path.of(key)).replaceAll("-----.*-----", ""));
        var privateKey = KeyFactory.getInstance(chain[0].getPublicKey().getAlgorithm()).generatePrivate(new PKCS8EncodedKeySpec(der));
        var store = emptyStore();
        store.setKeyEntry("key", privateKey, PASSWORD, chain);
        return store;
    }

    static KeyStore pemTruststore(String file) throws IOException, GeneralSecurityException {
        var store = emptyStore();
        for (var root : certificates(file)) {
            store.setCertificateEntry("root-" + store.size(), root);
        }
        return store;
    }

    static KeyStore emptyStore() throws IOException, GeneralSecurityException {
        var store = KeyStore.getInstance(KeyStore.getDefaultType());
        store.load(null, null);
        return store;
    }

    static Certificate[] certificates(String file) throws IOException, GeneralSecurityException {
        try (InputStream in = new FileInputStream(file)) {
            return CertificateFactory.getInstance("X.509").generateCertificates(in).toArray(new Certificate[0]);
        }
    }
}
