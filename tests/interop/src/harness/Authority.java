package harness;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A certificate authority that {@code rollcall cert} makes and signs with. */
public final class Authority {
    /** A PEM certificate and its PEM key. */
    public record Issued(Path certificate, Path key) {}

    private final Path directory;

    public Authority(String name) throws IOException {
        directory = Files.createDirectories(Path.of(System.getProperty("interop.logs"), name));
        cert("ca");
    }

    public Path certificate() {
        return directory.resolve("ca.pem");
    }

    public Issued client(String name) throws IOException {
        cert("client", name);
        return issued(name);
    }

    Issued member(String host) throws IOException {
        cert("member", host);
        return issued("member-" + host);
    }

    private Issued issued(String stem) {
        return new Issued(directory.resolve(stem + ".pem"), directory.resolve(stem + ".key"));
    }

    private void cert(String... arguments) throws IOException {
        List<String> command = new ArrayList<>(List.of(System.getProperty("interop.server"), "cert"));
        command.addAll(List.of(arguments));
        command.addAll(List.of("--dir", directory.toString()));
        new Child(directory.resolve(String.join("-", arguments) + ".log"), command).awaitSuccess();
    }
}
