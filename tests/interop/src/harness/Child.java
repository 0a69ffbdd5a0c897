package harness;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;

/** A process whose output goes to a log file, and which does not outlive the tests. */
public final class Child implements AutoCloseable {
    static {
        Runtime.getRuntime().addShutdownHook(
                new Thread(() -> ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly)));
    }

    private final Process process;
    private final Path log;

    public Child(Path log, List<String> command) throws IOException {
        this.log = log;
        process = new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log.toFile()).start();
    }

    /** The command for a small, quickly starting JVM on one of the classpaths of pom.xml. */
    public static List<String> java(String profile, List<String> arguments) throws IOException {
        Path out = Path.of(System.getProperty("interop.out"));
        String classpath = Files.readString(out.resolve(profile + ".classpath")) + ":" + out.resolve("classes/" + profile);
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Xmx192m", "-Xshare:auto", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
                "-Dfile.encoding=UTF-8", "-cp", classpath));
        command.addAll(arguments);
        return command;
    }

    public void type(String line) throws IOException {
        process.getOutputStream().write((line + "\n").getBytes(UTF_8));
        process.getOutputStream().flush();
    }

    /** Every complete line so far. */
    public List<String> lines() throws IOException {
        String text = new String(Files.readAllBytes(log), UTF_8);
        return text.substring(0, text.lastIndexOf('\n') + 1).lines().toList();
    }

    /** Waits for a matching line after the first {@code skip} lines. */
    public String awaitLine(String what, int skip, Predicate<String> wanted) {
        return Await.value(what + " in " + log, () -> {
            boolean alive = process.isAlive();
            Optional<String> line = lines().stream().skip(skip).filter(wanted).findFirst();
            if (line.isEmpty() && !alive) {
                throw exited();
            }
            return line;
        });
    }

    public void assertAlive() throws IOException {
        if (!process.isAlive()) {
            throw exited();
        }
    }

    public void awaitSuccess() throws IOException {
        Await.until("the end of " + log, () -> !process.isAlive());
        if (process.exitValue() != 0) {
            throw exited();
        }
    }

    private AssertionError exited() throws IOException {
        List<String> lines = lines();
        return new AssertionError("exit status " + process.exitValue() + "; " + log + " ends:\n"
                + String.join("\n", lines.subList(Math.max(0, lines.size() - 20), lines.size())));
    }

    /** SIGTERM. */
    public void terminate() {
        process.toHandle().destroy();
    }

    /** SIGKILL: the process says goodbye to nobody. */
    public void kill() {
        process.destroyForcibly().onExit().join();
    }

    @Override
    public void close() {
        kill();
    }
}
